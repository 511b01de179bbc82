"""A fake site, and the download handler that reaches it through treq's in-memory HTTP."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from treq.testing import RequestTraversalAgent
from twisted.internet.defer import Deferred, succeed
from twisted.internet.interfaces import IDelayedCall
from twisted.web.iweb import IAgent, IBodyProducer
from twisted.web.resource import IResource, Resource
from twisted.web.server import NOT_DONE_YET
from zope.interface import implementer

from minicrawl._transport.routes import locate
from minicrawl._transport.transfer import Transfer
from minicrawl.core.downloader.handlers.treq import TreqDownloadHandler
from minicrawl.http import Request
from minicrawl.testing.pages import Page
from minicrawl.urls import canonical_url, split_url

_FRAMING = (b"content-length", b"transfer-encoding", b"connection")


class FakeSite:
    """``pages`` is a dict of them, a function from a request to one, or a Twisted resource."""

    def __init__(self, pages: Any, clock: Any) -> None:
        self.requests: list[Request] = []
        self.mistakes: list[Exception] = []  # what the test's own functions raised
        self._clock = clock
        self._open: set[RequestTraversalAgent] = set()
        if isinstance(pages, Mapping):
            pages = {_key(address): page for address, page in pages.items()}
        elif not (callable(pages) or IResource.providedBy(pages)):
            raise TypeError(
                f"A site is a dict of pages, a function, replay(path) or a resource, not {pages!r}."
            )
        self._pages = pages

    @property
    def open_requests(self) -> int:
        return len(self._open)

    def handler(self) -> type:
        return type("FakeSiteHandler", (_Handler,), {"site": self})

    def flush(self) -> None:
        """Deliver what has been written since."""
        for agent in list(self._open):
            agent.flush()

    def connect(self, request: Request, finished: Deferred[Any]) -> _Agent:
        self.requests.append(request.copy())
        is_resource = IResource.providedBy(self._pages)
        agent = RequestTraversalAgent(self._pages if is_resource else self._resource(request))
        self._open.add(agent)
        finished.addBoth(self._close, agent)
        return _Agent(agent, request.body)

    def _close(self, result: Any, agent: RequestTraversalAgent) -> Any:
        self._open.discard(agent)
        return result

    def _resource(self, request: Request) -> Resource:
        try:
            page = self._find(request)
            if not isinstance(page, Exception):
                return _PageResource(page if isinstance(page, Page) else Page(page), self._clock)
        except Exception as mistake:
            self.mistakes.append(mistake)
            raise
        raise page

    def _find(self, request: Request) -> Any:
        page = self._pages
        if isinstance(page, dict):
            url = canonical_url(request.url)
            page = page.get(url, page.get(_target(url)))
        page = page(request) if callable(page) else page
        return Page("Not found", 404) if page is None else page


def _key(address: str) -> str:
    if address.startswith("/"):
        return _target(canonical_url(f"http://site{address}"))
    if "://" not in address:
        raise ValueError(f"A page's key is a URL, or a path that starts with /, not {address!r}.")
    return canonical_url(address)


def _target(url: str) -> str:
    return split_url(url)._replace(scheme="", netloc="").geturl()


class _Handler(TreqDownloadHandler):
    site: FakeSite

    def _send(self, transfer: Transfer, request: Request) -> None:
        transfer.route, transfer.path = locate(request.url)  # Past any proxy.
        self._agent = self.site.connect(request, transfer.finished)
        super()._send(transfer, request)


@implementer(IAgent, IBodyProducer)
class _Agent:
    """Writes the body at once, where treq's own producer would wait for the real reactor."""

    def __init__(self, agent: RequestTraversalAgent, body: bytes) -> None:
        self._agent, self._body, self.length = agent, body, len(body)

    def request(
        self, method: bytes, uri: bytes, headers: Any = None, bodyProducer: Any = None
    ) -> Any:
        return self._agent.request(method, uri, headers, self if self._body else None)

    def startProducing(self, consumer: Any) -> Deferred[None]:
        consumer.write(self._body)
        return succeed(None)

    def pauseProducing(self) -> None:
        pass

    resumeProducing = stopProducing = pauseProducing


class _PageResource(Resource):
    isLeaf = True

    def __init__(self, page: Page, clock: Any) -> None:
        super().__init__()
        self._page, self._clock = page, clock
        self._headers, self._body = page.render()

    def render(self, request: Any) -> Any:
        request.setResponseCode(self._page.status)
        request.defaultContentType = None
        for name in (b"Date", b"Server"):
            request.responseHeaders.removeHeader(name)
        for name, value in self._headers.to_pairs():
            if name.lower() not in _FRAMING:
                request.responseHeaders.addRawHeader(name, value)
        request.setHeader(b"Content-Length", b"%d" % len(self._body))
        answer: IDelayedCall = self._clock.callLater(self._page.delay, self._answer, request)
        request.notifyFinish().addErrback(lambda _: answer.cancel())
        return NOT_DONE_YET

    def _answer(self, request: Any) -> None:
        request.write(self._body)
        request.finish()
