"""Answers at /metrics while the crawl runs.

It is on the reactor, and not in the thread that prometheus_client would start, so the stats never
change while they are read.
"""

from __future__ import annotations

import logging
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder
from twisted.internet.error import CannotListenError
from twisted.protocols.policies import WrappingFactory
from twisted.web.resource import Resource
from twisted.web.server import Site

from minicrawl import signals
from minicrawl._async.reactor import get_reactor
from minicrawl.extensions.metrics.address import Address, refusal
from minicrawl.extensions.metrics.collector import CrawlCollector

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.extensions.metrics")

IDLE_SECONDS = 120


class MetricsPage(Resource):
    isLeaf = True

    def __init__(self, crawler: ICrawler) -> None:
        super().__init__()
        self._registry = CollectorRegistry()
        self._registry.register(CrawlCollector(crawler))

    def render_GET(self, request: Any) -> bytes:
        if request.path != b"/metrics":
            request.setResponseCode(HTTPStatus.NOT_FOUND)
            return b"The metrics are at /metrics.\n"
        accepted = request.getHeader(b"Accept") or b""
        encode, content_type = choose_encoder(accepted.decode("latin-1"))
        request.setHeader("Content-Type", content_type)
        return encode(self._registry)


class _QuietSite(Site):
    def log(self, request: Any) -> None:
        """Being scraped is no news."""


class MetricsServer:
    run_once = True  # The parent's stats are the sums over its workers.

    def __init__(self, crawler: ICrawler, address: Address) -> None:
        self._crawler = crawler
        self.address = address
        self._port: Any = None
        crawler.signals.connect(self._listen, signals.spider_opened)
        crawler.signals.connect(self._close, signals.engine_stopped)

    def _listen(self) -> None:
        reactor = get_reactor()
        site = _QuietSite(MetricsPage(self._crawler), timeout=IDLE_SECONDS, reactor=reactor)
        self._factory = WrappingFactory(site)
        host, port = self.address
        try:
            self._port = reactor.listenTCP(port, self._factory, interface=host)
        except CannotListenError as error:
            raise refusal(self.address, error.socketError) from None
        self.address = Address(host, self._port.getHost().port)
        logger.info("Metrics are at http://%s/metrics", self.address)

    def _close(self) -> Any:
        if self._port is None:
            return None
        # Prometheus keeps its connection, and would go on reading a crawl that has ended.
        for connection in list(self._factory.protocols):
            connection.transport.abortConnection()
        return self._port.stopListening()
