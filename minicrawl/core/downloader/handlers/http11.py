"""The default handler for http: and https:, on the package's own transport."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from twisted.internet.defer import Deferred

from minicrawl._transport.client import Client
from minicrawl._transport.pool import Pool
from minicrawl._transport.transfer import Transfer, Watch
from minicrawl.core.downloader.handlers.basehttp import BaseHttpDownloadHandler
from minicrawl.exceptions import ConfigurationError, TunnelError
from minicrawl.http import Request

if TYPE_CHECKING:
    from minicrawl._transport.http2.client import Http2Client

__all__ = ["HTTP11DownloadHandler", "TunnelError"]

# Each scheme has a handler of its own, but the cap on connections is for the whole crawl.
_shared: WeakKeyDictionary[object, tuple[Client, Watch, int]] = WeakKeyDictionary()


class HTTP11DownloadHandler(BaseHttpDownloadHandler):
    def __init__(self, settings: Any = None, crawler: Any = None) -> None:
        super().__init__(settings, crawler)
        owner = self.crawler or self
        if owner not in _shared or _shared[owner][2] != id(self._settings):
            _shared[owner] = (self._build_client(), self._watch, id(self._settings))
        client, self._watch, _ = _shared[owner]
        self._client = self._add_http2(client) if self._offers_http2() else client

    def close(self) -> Deferred[None]:
        self._watch.close()
        return self._client.close()

    def _send(self, transfer: Transfer, request: Request) -> None:
        self._client.send(transfer, request.headers.to_pairs(), request.body)

    def _build_client(self) -> Client:
        return Client(self._build_dialer(), Pool(self._max_connections(), self._clock))

    def _offers_http2(self) -> bool:
        return any(map(self._settings.getbool, ["DOWNLOAD_HTTP2", "HTTPX_HTTP2_ENABLED"]))

    def _add_http2(self, client: Client) -> Http2Client:
        from minicrawl._transport.http2.client import Http2Client
        from minicrawl._transport.http2.framing import DEFAULT_FRAME_SIZE, LARGEST_FRAME_SIZE

        frame_size = self._settings.getint("HTTP2_MAX_FRAME_SIZE")
        if not DEFAULT_FRAME_SIZE <= frame_size <= LARGEST_FRAME_SIZE:
            raise ConfigurationError(
                f"HTTP2_MAX_FRAME_SIZE must be from {DEFAULT_FRAME_SIZE} to {LARGEST_FRAME_SIZE}, "
                f"not {frame_size}."
            )
        return Http2Client(client, frame_size)
