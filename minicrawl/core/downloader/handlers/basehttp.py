"""What both HTTP handlers do: turn a Request into a transfer, and the transfer into a Response."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from functools import partial
from os import fspath
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred, fail
from twisted.python.failure import Failure

from minicrawl import signals
from minicrawl._async.reactor import get_reactor
from minicrawl._transport.dialer import Dialer
from minicrawl._transport.dns import Resolver
from minicrawl._transport.parser import Pairs
from minicrawl._transport.routes import BindAddress, Proxy, locate, parse_proxy
from minicrawl._transport.transfer import Transfer, Watch
from minicrawl.core.downloader.handlers.base import BaseDownloadHandler
from minicrawl.exceptions import ConfigurationError, InvalidRequestError, StopDownload
from minicrawl.http import Headers, Request, Response
from minicrawl.http.spelling import SPELLING, url_to_send
from minicrawl.responsetypes import responsetypes
from minicrawl.settings import BaseSettings
from minicrawl.signalmanager import first_raised

if TYPE_CHECKING:
    pass


class BaseHttpDownloadHandler(BaseDownloadHandler, ABC):
    """Built from ``(crawler)``, or as older subclasses do it, from ``(settings, crawler)``."""

    def __init__(self, settings: Any = None, crawler: Any = None) -> None:
        if crawler is None and not isinstance(settings, BaseSettings):
            settings, crawler = None, settings
        super().__init__(crawler)
        self._settings = settings = crawler.settings if settings is None else settings
        self._clock = crawler.clock if crawler else get_reactor()
        self._watch = Watch(self._clock)
        self._timeout = settings.getfloat("DOWNLOAD_TIMEOUT")
        self._max_size = settings.getint("DOWNLOAD_MAXSIZE")
        self._warn_size = settings.getint("DOWNLOAD_WARNSIZE")
        self._fail_on_dataloss = settings.getbool("DOWNLOAD_FAIL_ON_DATALOSS")
        self._verify = settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES")
        self._bind = _bind_address(settings["DOWNLOAD_BIND_ADDRESS"])

    def download_request(self, request: Request, spider: Any = None) -> Deferred[Response]:
        try:
            transfer = self._prepare(request)
            self._send(transfer, request)
        except Exception:
            return fail()
        return transfer.finished.addCallback(_respond, request)

    @abstractmethod
    def _send(self, transfer: Transfer, request: Request) -> None:
        """Start the transfer, and tell it what arrives."""

    def _prepare(self, request: Request) -> Transfer:
        option = request.meta.get
        bind = option("bindaddress")
        route, path = locate(
            url_to_send(request) if option(SPELLING) else request.url,
            _proxy_of(request) if option("proxy") else None,
            option("download_verify_certificates", self._verify) not in (False, 0),
            _bind_address(bind) if bind else self._bind,
        )
        transfer = Transfer(request.method, route, path, self._watch)
        transfer.timeout = float(option("download_timeout") or self._timeout)
        transfer.max_size = int(option("download_maxsize", self._max_size) or 0)
        transfer.warn_size = int(option("download_warnsize", self._warn_size) or 0)
        transfer.fail_on_dataloss = option("download_fail_on_dataloss", self._fail_on_dataloss)
        if self.crawler is not None:
            if self.crawler.signals.has_receivers(signals.headers_received):
                transfer.on_head = partial(self._announce_head, request)
            if self.crawler.signals.has_receivers(signals.bytes_received):
                transfer.on_data = partial(self._announce_data, request)
        return transfer

    def _announce_head(self, request: Request, pairs: Pairs, length: int | None) -> Any:
        from twisted.web.iweb import UNKNOWN_LENGTH

        return self._announce(
            signals.headers_received,
            request=request,
            headers=Headers.from_pairs(list(pairs)),
            body_length=UNKNOWN_LENGTH if length is None else length,
        )

    def _announce_data(self, request: Request, data: bytes) -> Any:
        return self._announce(signals.bytes_received, request=request, data=data)

    def _announce(self, signal: object, **details: Any) -> Any:
        results = self.crawler.signals.send_catch_log(signal, spider=self.crawler.spider, **details)
        return first_raised(results, StopDownload)

    def _max_connections(self) -> int:
        wanted: int = self._settings.getint("DOWNLOAD_MAX_CONNECTIONS")
        if wanted < 1:
            raise ConfigurationError(f"DOWNLOAD_MAX_CONNECTIONS must be 1 or more, not {wanted}.")
        if sys.platform != "win32":
            from resource import RLIM_INFINITY, RLIMIT_NOFILE, getrlimit

            # The other half is for feeds, jobs and name look-ups. A Mac allows 256 in all.
            if (open_files := getrlimit(RLIMIT_NOFILE)[0]) != RLIM_INFINITY:
                return min(wanted, open_files // 2)
        return wanted

    def _build_dialer(self) -> Dialer:
        settings, reactor = self._settings, get_reactor()
        cache_size = settings.getint("DNSCACHE_SIZE") if settings.getbool("DNSCACHE_ENABLED") else 0
        resolver = Resolver(reactor, self._clock, cache_size, settings.getfloat("DNS_TIMEOUT"))
        authority, certificate, key = (
            fspath(settings[name]) if settings[name] else None
            for name in ("DOWNLOAD_CA_FILE", "DOWNLOAD_CLIENT_CERTIFICATE", "DOWNLOAD_CLIENT_KEY")
        )
        if key and not certificate:
            raise ConfigurationError("DOWNLOAD_CLIENT_KEY needs DOWNLOAD_CLIENT_CERTIFICATE too.")
        dialer = Dialer(reactor, resolver, authority, certificate, key)
        if authority or certificate:
            dialer.tls_context(verify=True, identify=True)  # A bad file stops the crawl at once.
        return dialer


def _respond(transfer: Transfer, request: Request) -> Any:
    request.meta["download_latency"] = transfer.latency
    headers, url, body = Headers.from_pairs(transfer.headers), request.url, transfer.body
    response = responsetypes.from_args(headers=headers, url=url, body=body)(
        url=url,
        status=transfer.status,
        headers=headers,
        body=body,
        flags=[transfer.flag] if transfer.flag else None,
        certificate=transfer.certificate,
        ip_address=transfer.ip_address,
        protocol=transfer.protocol,
    )
    if transfer.stopped is not None and transfer.stopped.fail:
        response.request = request
        transfer.stopped.response = response
        return Failure(transfer.stopped)
    return response


def _proxy_of(request: Request) -> Proxy:
    proxy = request.meta["proxy"]
    if not isinstance(proxy, str):
        raise InvalidRequestError(f"meta['proxy'] must be a URL, not a {type(proxy).__name__}.")
    # The proxy middleware notes whose header it has set; a later one may have changed the proxy.
    is_its_header = request.meta.get("_auth_proxy", proxy) == proxy
    header = request.headers.get(b"Proxy-Authorization") if is_its_header else None
    return parse_proxy(proxy, header)


def _bind_address(value: Any) -> BindAddress:
    if not value:
        return None
    if isinstance(value, str):
        return value, 0
    if not isinstance(value, (tuple, list)) or len(value) != 2:
        raise ConfigurationError(
            "DOWNLOAD_BIND_ADDRESS and meta['bindaddress'] take an address or an (address, port) "
            f"pair, not {value!r}."
        )
    return value[0], int(value[1])
