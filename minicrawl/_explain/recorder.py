"""Notes what becomes of each request, for ``minicrawl why``."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred
from twisted.internet.task import LoopingCall
from twisted.python.failure import Failure

from minicrawl import signals
from minicrawl._async.coroutines import Stream, is_pending, to_deferred
from minicrawl._async.reactor import run_on
from minicrawl._explain.observer import (
    PLAIN_HOOKS,
    Call,
    Observer,
    raiser_of,
    reason_to_filter,
    tap,
)
from minicrawl._explain.record import MAX_URL, Event, RecordWriter, record_path
from minicrawl._log.failures import describe
from minicrawl.core.quota import OverQuota
from minicrawl.core.slots import Recalled
from minicrawl.exceptions import IgnoreRequest
from minicrawl.http import Request, Response
from minicrawl.middleware import is_built_in
from minicrawl.urls import strip_url

if TYPE_CHECKING:
    from minicrawl.core.scraper import Harvest
    from minicrawl.interfaces import ICrawler

WRITE_SECONDS = 1
WRITE_EVENTS = 2000
EVENT_SIZE = 500  # About the bytes that one takes in memory.
MAX_KNOWN = 50_000
MAX_HELD = 1000  # Requests that a middleware has taken in and not passed on.

_UNKNOWN = object()


class Recorder(Observer):
    """Each process of a crawl has one. A worker's events are taken to the parent, which writes."""

    def __init__(self, crawler: ICrawler, is_in_worker: bool) -> None:
        super().__init__(crawler)
        self.source: str | None = None  # the page whose output is being scheduled
        self._is_in_worker = is_in_worker
        self._events: list[Event] = []
        self._writer: RecordWriter | None = None
        # Most links are refused over and over for one reason, which is noted the first time.
        self._known: dict[str, object] = {}
        self._timer = LoopingCall(self._make_room)
        self._timer.clock = crawler.clock

    def attach(self) -> None:
        super().attach()
        crawler, connect = self.crawler, self.crawler.signals.connect
        self._fingerprint = getattr(
            getattr(crawler.engine.scheduler, "df", None),
            "request_fingerprint",
            lambda request: crawler.request_fingerprinter.fingerprint(request).hex(),
        )
        connect(self._item_lost, signals.item_dropped)
        connect(self._item_lost, signals.item_error)
        if not self._is_in_worker:
            connect(self._open, signals.spider_opened)
            connect(self._close, signals.engine_stopped)

    # Keeping events

    def take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events

    def add_events(self, events: list[Event]) -> None:
        self._events += events
        if len(self._events) >= WRITE_EVENTS:
            self._make_room()

    def checkpoint(self) -> Callable[[], None]:
        """Start to write what has happened so far. The result blocks until it is written."""
        return self._writer.add(self.take_events()).result if self._writer else lambda: None

    def _make_room(self) -> None:
        if self._is_in_worker:
            self.crawler.slots.nudge()  # The engine then tells the parent its news.
        elif self._writer is not None and self._events:
            # Until written they count as responses in hand do, so that a slow disk slows the crawl.
            self._weigh(None, size := len(self._events) * EVENT_SIZE)
            self.checkpoint()
            run_on(self._writer.thread, lambda: None).addCallback(self._weigh, -size)

    def _weigh(self, _: None, size: int) -> None:
        self.crawler.engine.scraper.active_size += size
        self.crawler.slots.nudge()

    def _open(self) -> None:
        settings = self.crawler.settings
        path, is_shared = record_path(settings), bool(settings["JOB_STORE_URL"])
        assert path is not None
        self._writer = RecordWriter(path, continues=is_shared or bool(settings["JOBDIR"]))
        self._note("", "opened", None, {"shared": is_shared})
        self._timer.start(WRITE_SECONDS)

    def _close(self) -> Deferred[None] | None:
        if (writer := self._writer) is None:
            return None
        self._timer.stop()
        self._note("", "closed", None, {"reason": self.crawler.failures.close_reason})
        self.checkpoint()
        self._writer = None
        return run_on(writer.thread, writer.close)

    def _note(
        self, url: str, kind: str, other: str | None, facts: Any, fingerprint: str | None = None
    ) -> None:
        self._events.append((url[:MAX_URL], kind, other and other[:MAX_URL], facts, fingerprint))
        if len(self._events) >= WRITE_EVENTS:
            self._make_room()

    def _is_news(self, url: str, what: object) -> bool:
        if self._known.get(url := url[:MAX_URL], _UNKNOWN) == what:
            return False
        if len(self._known) >= MAX_KNOWN:
            self._known.clear()
        self._known[url] = what
        return True

    # Scheduling

    def _enqueue(self, inner: Call, request: Request) -> Any:
        if accepted := inner(request):
            if not self._is_in_worker:  # The parent's scheduler has the last word.
                self._note_request("queued", request)
        elif self._is_news(request.url, request.callback):
            self._note_request("duplicate", request)
        return accepted

    def _note_request(self, kind: str, request: Request) -> None:
        callback = getattr(request.callback, "__name__", "") if request.callback else "parse"
        facts: dict[str, Any] = {"method": request.method, "callback": callback}
        if self.source is None and request.meta.get("is_start_request"):
            facts["start"] = True
        fingerprint = None if request.dont_filter else self._fingerprint(request)
        self._note(request.url, kind, self.source, facts, fingerprint)

    def refused(self, request: Request, error: BaseException) -> None:
        if self._is_news(request.url, type(error)):
            facts = {"reason": str(error)[:300], "by": raiser_of(error)}
            self._note(request.url, "filtered", self.source, facts)

    def wrap_stream_hook(self, component: object, name: str, run: Call) -> Call:
        facts = {"reason": reason_to_filter(component), "by": type(component).__name__}
        if is_built_in(component) and not facts["reason"]:
            return run

        def watched(stream: Stream, *response: Response) -> Stream:
            held: dict[str, None] = {}

            def enters(each: Any) -> None:
                if isinstance(each, Request):
                    if len(held) >= MAX_HELD:
                        note_held()
                    held[each.url] = None

            def leaves(each: Any) -> None:
                if isinstance(each, Request):
                    held.pop(each.url, None)

            def note_held() -> None:
                for url in held:
                    if self._is_news(url, facts):
                        self._note(url, "filtered", _url_of(*response) if response else None, facts)
                held.clear()

            return tap(run(tap(stream, enters), *response), leaves, note_held)

        return watched

    # Downloading

    def wrap_hook(self, component: object, name: str, call: Call) -> Call:
        """An exception of the user's is marked with its component. The built-ins' say enough."""
        if is_built_in(component) or name not in PLAIN_HOOKS:
            return call

        def blame(error: Any) -> None:
            vars(error).setdefault("_raised_by", type(component).__name__)

        def blame_later(failure: Failure) -> Failure:
            blame(failure.value)
            return failure

        def watched(*arguments: Any) -> Any:
            try:
                result = call(*arguments)
            except Exception as error:
                blame(error)
                raise
            return to_deferred(result).addErrback(blame_later) if is_pending(result) else result

        return watched

    def _download(self, inner: Call, transfer: Call, request: Request) -> Deferred[Any]:
        chain: Deferred[Any] = inner(transfer, request)
        return chain.addBoth(self._downloaded, request)

    def _downloaded(self, result: Any, request: Request) -> Any:
        if isinstance(result, Request) and result.url != request.url:
            reasons = result.meta.get("redirect_reasons", ())
            is_redirect = len(reasons) > len(request.meta.get("redirect_reasons", ()))
            facts = {"reason": str(reasons[-1]) if is_redirect else ""}
            self._note(request.url, "redirected", result.url, facts)
            self._note(result.url, "reached", request.url, facts)
        elif isinstance(result, Failure) and not isinstance(result.value, Recalled):
            self._note_failure(request, result.value)
        return result

    def _note_failure(self, request: Request, error: Any) -> None:
        rules, agent = getattr(error, "robots", (None, None))
        if text := getattr(rules, "text", None):
            origin = strip_url(request.url, origin_only=True) + "robots.txt"
            if self._is_news(origin, hash(text)):
                self._note(origin, "rules", None, {"text": text})
            agent = agent.decode(errors="replace") if isinstance(agent, bytes) else agent
            self._note(request.url, "forbidden", origin, {"agent": agent})
        else:
            kind = "dropped" if isinstance(error, IgnoreRequest) else "failed"
            self._note(request.url, kind, None, {**_facts_of(error), "tries": _tries(request)})

    def _download_aside(self, inner: Call, request: Request, spider: Any = None) -> Any:
        def note(response: Response) -> Response:
            self._note(response.url, "downloaded", None, {"status": response.status})
            return response

        return inner(request).addCallback(note)

    # Scraping

    def _scrape(self, inner: Call, harvest: Harvest) -> Deferred[Any]:
        take, request, response = harvest.take, harvest.request, harvest.result
        assert request is not None
        url, requests, items = request.url, 0, 0

        def count(output: Any) -> Any:
            nonlocal requests, items
            if not isinstance(output, Request):
                items += output is not None
                return take(output)
            requests += 1
            self.source = url
            try:
                return take(output)
            finally:
                self.source = None

        def note(outcome: Any) -> Any:
            del harvest.take  # The cycle would keep the response until the next collection.
            if isinstance(response, Response):
                facts = {"status": response.status, "tries": _tries(request)}
                facts |= {"items": items, "requests": requests}
                if harvest.failure is not None:
                    facts |= _facts_of(harvest.failure.value)
                self._note(url, "fetched", None, facts)
            return outcome

        harvest.take = count  # type: ignore[method-assign]
        chain: Deferred[Any] = inner(harvest)
        return chain.addBoth(note)

    def _item_lost(self, response: Any, exception: Any = None, failure: Any = None) -> None:
        if url := _url_of(response):
            self._note(url, "item lost", None, _facts_of(failure.value if failure else exception))


def _url_of(response: Any) -> str | None:
    return getattr(getattr(response, "request", None), "url", None)


def _tries(request: Request) -> Any:
    return request.meta.get("retry_times", 0) + 1


def _facts_of(error: Any) -> dict[str, Any]:
    reason = describe(error).removeprefix("IgnoreRequest: ").removeprefix("DropItem: ")
    if isinstance(error, OverQuota):
        reason = "CLOSESPIDER_ITEMCOUNT was reached"
    return {"reason": reason.removesuffix(": "), "by": getattr(error, "_raised_by", "")}
