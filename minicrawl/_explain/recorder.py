"""Notes what becomes of each request, for ``minicrawl why``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred
from twisted.internet.task import LoopingCall
from twisted.python.failure import Failure

from minicrawl import signals
from minicrawl._async.coroutines import Stream, is_pending, to_deferred
from minicrawl._explain.record import MAX_URL, Event, RecordWriter, record_path
from minicrawl._explain.watching import PLAIN_HOOKS, raiser_of, reason_to_filter, tap
from minicrawl._log.failures import describe
from minicrawl.core.checkpoint import Unsynced
from minicrawl.core.events import Call, Listener
from minicrawl.core.quota import OverQuota
from minicrawl.core.slots import Recalled
from minicrawl.exceptions import IgnoreRequest
from minicrawl.http import Request, Response
from minicrawl.middleware import is_built_in
from minicrawl.urls import strip_url

if TYPE_CHECKING:
    from minicrawl.core.lease import Lease
    from minicrawl.interfaces import ICrawler

WRITE_SECONDS = 1
WRITE_EVENTS = 2000
MAX_UNWRITTEN = 10_000
MAX_KNOWN = 50_000
MAX_HELD = 1000  # Requests that a middleware has taken in and not passed on.

_UNKNOWN = object()
_EVENTS_FROM_A_WORKER = "record/events"  # a signal


class Recorder(Listener):
    """Each process of a crawl has one. A worker's events are taken to the parent, which writes."""

    def __init__(self, crawler: ICrawler) -> None:
        self.crawler = crawler
        self._events: list[Event] = []
        self._unwritten = 0
        self._writer: RecordWriter | None = None
        # Most links are refused over and over for one reason, which is noted the first time.
        self._known: dict[str, object] = {}
        self.known_duplicates = self._known
        self._timer = LoopingCall(self._pass_on)
        self._timer.clock = crawler.clock
        connect = crawler.signals.connect
        connect(self._item_lost, signals.item_dropped)
        connect(self._item_lost, signals.item_error)
        connect(self._open, signals.spider_opened)
        connect(self._close, signals.engine_stopped)
        if not crawler.is_worker:
            connect(self._add_events, _EVENTS_FROM_A_WORKER)
            crawler.checkpoints.built_in["record"] = self

    # Keeping events

    def restore_checkpoint(self, state: None) -> None:
        """The record tells of every run, so nothing is taken back."""

    def checkpoint(self) -> Unsynced | None:
        """What a job takes for done is not done again, so the record must hold it by then."""
        if self._writer is None:
            return None
        self._writer.add(self._take_events())
        return Unsynced(None, self._writer.write)

    def checkpoint_committed(self) -> None:
        """Nothing waits for that."""

    def _add_events(self, events: list[Event]) -> None:
        self._events += events
        if len(self._events) >= WRITE_EVENTS:
            self._pass_on()

    def _pass_on(self) -> None:
        if self._events and self.crawler.is_worker:
            self.crawler.signals.send_catch_log(_EVENTS_FROM_A_WORKER, events=self._take_events())
        elif self._events and self._writer is not None:
            self._write(self._writer).addErrback(lambda _: None)  # The writer has logged it.

    def _take_events(self) -> list[Event]:
        events = self._events
        self._events = []
        return events

    def _write(self, writer: RecordWriter) -> Deferred[None]:
        events = self._take_events()
        self._count_unwritten(None, len(events))
        writer.add(events)
        return writer.write_in_thread().addBoth(self._count_unwritten, -len(events))

    def _count_unwritten(self, outcome: Any, more: int) -> Any:
        """A slow disk slows the crawl."""
        if self.is_behind:
            self.crawler.slots.nudge()
        self._unwritten += more
        self.is_behind = self._unwritten > MAX_UNWRITTEN
        return outcome

    def _open(self) -> None:
        crawler = self.crawler
        self._fingerprint = getattr(
            getattr(crawler.engine.scheduler, "df", None),
            "request_fingerprint",
            lambda request: crawler.request_fingerprinter.fingerprint(request).hex(),
        )
        if not crawler.is_worker:
            path = record_path(crawler.settings)
            assert path is not None
            is_shared = bool(crawler.settings["JOB_STORE_URL"])
            self._writer = RecordWriter(
                path, continues=is_shared or bool(crawler.settings["JOBDIR"])
            )
            self._note("", "opened", None, {"shared": is_shared})
        self._timer.start(WRITE_SECONDS)

    def _close(self) -> Deferred[None] | None:
        if self._timer.running:
            self._timer.stop()
        writer = self._writer
        if writer is not None:
            self._note("", "closed", None, {"reason": self.crawler.failures.close_reason})
        self._pass_on()
        self._writer = None
        return None if writer is None else writer.close()

    def _note(
        self, url: str, kind: str, other: str | None, facts: Any, fingerprint: str | None = None
    ) -> None:
        self._events.append((url[:MAX_URL], kind, other and other[:MAX_URL], facts, fingerprint))
        if len(self._events) >= WRITE_EVENTS:
            self._pass_on()

    def _is_news(self, url: str, what: object) -> bool:
        url = url[:MAX_URL]
        if self._known.get(url, _UNKNOWN) == what:
            return False
        if len(self._known) >= MAX_KNOWN:
            self._known.clear()
        self._known[url] = what
        return True

    # Scheduling

    def scheduled(self, request: Request, origin: Lease | None, accepted: bool) -> None:
        if accepted:
            if not self.crawler.is_worker:  # The parent's scheduler has the last word.
                self._note_request("queued", request, origin)
        elif self._is_news(request.url, request.callback):
            self._note_request("duplicate", request, origin)

    def _note_request(self, kind: str, request: Request, origin: Lease | None) -> None:
        source = origin.url if origin else None
        callback = getattr(request.callback, "__name__", "") if request.callback else "parse"
        facts: dict[str, Any] = {"method": request.method, "callback": callback}
        if source is None and request.meta.get("is_start_request"):
            facts["start"] = True
        fingerprint = None if request.dont_filter else self._fingerprint(request)
        self._note(request._url, kind, source, facts, fingerprint)

    def refused(self, request: Request, origin: Lease | None, error: BaseException) -> None:
        if self._is_news(request.url, type(error)):
            facts = {"reason": str(error)[:300], "by": raiser_of(error)}
            self._note(request.url, "filtered", origin.url if origin else None, facts)

    def filtered(self, middleware: object, request: Request, response: Any) -> None:
        facts = {"reason": reason_to_filter(middleware), "by": type(middleware).__name__}
        if is_built_in(middleware) and self._is_news(request.url, facts):
            self._note(request.url, "filtered", _url_of(response), facts)

    def wrap_stream_hook(self, component: object, name: str, run: Call) -> Call:
        if is_built_in(component):
            return run
        facts = {"reason": "", "by": type(component).__name__}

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

    def downloaded(self, request: Request, result: Any) -> None:
        if isinstance(result, Request) and result.url != request.url:
            reasons = result.meta.get("redirect_reasons", ())
            is_redirect = len(reasons) > len(request.meta.get("redirect_reasons", ()))
            facts = {"reason": str(reasons[-1]) if is_redirect else ""}
            self._note(request.url, "redirected", result.url, facts)
            self._note(result.url, "reached", request.url, facts)
        elif isinstance(result, Failure) and not isinstance(result.value, Recalled):
            self._note_failure(request, result.value)
        if self.crawler.is_worker and isinstance(result, Request):
            self._pass_on()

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

    def wrap_download(self, download: Call) -> Call:
        def note(response: Response) -> Response:
            self._note(response.url, "downloaded", None, {"status": response.status})
            return response

        return lambda request: download(request).addCallback(note)

    # Scraping

    def scraped(self, lease: Lease) -> None:
        if isinstance(lease.result, Response) and lease.request is not None:
            facts = {"status": lease.result.status, "tries": _tries(lease.request)}
            facts |= {"items": lease.items, "requests": lease.requests}
            if lease.failure is not None:
                facts |= _facts_of(lease.failure.value)
            self._note(lease.request.url, "fetched", None, facts)
        if self.crawler.is_worker:
            self._pass_on()  # Before the parent hears that the lease has ended.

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
