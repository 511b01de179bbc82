"""Follows one request through a real crawl, and lets that crawl go no further."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from time import perf_counter
from typing import TYPE_CHECKING, Any

from twisted.python.failure import Failure

from minicrawl._async.coroutines import Stream, is_async, is_pending, to_deferred
from minicrawl._explain.snapshots import Snapshot, brief, differences, robots_rule, snapshot
from minicrawl._explain.steps import Step
from minicrawl._explain.watching import PLAIN_HOOKS, raiser_of, reason_to_filter, tap
from minicrawl._log import counted
from minicrawl.core.events import Call, Listener
from minicrawl.core.scheduler import Scheduler
from minicrawl.exceptions import CloseSpider
from minicrawl.http import Request, Response
from minicrawl.pipelines import ItemPipelineManager
from minicrawl.spiders import Spider

if TYPE_CHECKING:
    from minicrawl.core.lease import Lease
    from minicrawl.interfaces import ICrawler

MAX_OUTPUTS = 10_000  # A callback may have no end.

_END = object()


class NoSpider(Spider):
    name = "trace"

    def parse(self, response: Response, **kwargs: Any) -> None:
        pass


class NoPipelines(ItemPipelineManager):
    """Builds none, not even an add-on's: a constructor may already empty a file."""

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> NoPipelines:
        return cls(crawler=crawler)


class OneRequestScheduler(Scheduler):
    def enqueue_request(self, request: Request) -> bool:
        return not self.crawler.listener.follows(request) or super().enqueue_request(request)


class Tracer(Listener):
    def __init__(self, crawler: ICrawler, url: str) -> None:
        self.crawler = crawler
        self._priorities: dict[int, float] = {}  # by the component's id
        self.steps: list[Step] = []
        self._title, self._attempt = brief(Request(url)), 1
        self._request: Request | None = None  # the one that is followed
        self._is_queued = False
        self._refusals: dict[str, Step] = {}
        # A crawl loads these on first use, which would count as the time of some step.
        for library in ("ada_url", "minicrawl.selector", "parsel", "w3lib.encoding"):
            import_module(library)

    def built(self, component: object, priority: float) -> None:
        self._priorities[id(component)] = priority

    def _begin(self, hook: str, component: object) -> Step:
        name = component if isinstance(component, str) else type(component).__name__
        step = Step(self._title, self._attempt, hook, name, self._priorities.get(id(component)))
        self.steps.append(step)
        return step

    def _run(self, step: Step, call: Call, arguments: Any, end: Callable[[Any], Any]) -> Any:
        """Time a call, to the end of any Deferred. ``end`` gets a result, and passes one on."""

        def ended(result: Any) -> Any:
            step.seconds += perf_counter() - began
            if not isinstance(result, Failure):
                return end(result)
            step.raised = brief(result.value)
            if self._request and (rule := robots_rule(result.value, self._request.url)):
                step.raised += f", {rule}"
            return result

        began = perf_counter()
        try:
            result = call(*arguments)
        except Exception:
            ended(Failure())
            raise
        return to_deferred(result).addBoth(ended) if is_pending(result) else ended(result)

    # Scheduling

    def follows(self, request: Request) -> bool:
        if self._request is None and request.meta.get("is_start_request"):
            self._request = request
        if request is not self._request or self._is_queued:
            return False
        self._is_queued = True
        return True

    def scheduled(self, request: Request, origin: Lease | None, accepted: bool) -> None:
        if not accepted:
            self._begin("enqueue_request", "Scheduler").result = "a duplicate"

    def refused(self, request: Request, origin: Lease | None, error: BaseException) -> None:
        if (name := raiser_of(error)) not in self._refusals:
            self._refusals[name] = self._begin("request_scheduled", name)
        step = self._refusals[name]
        step.removed.append(brief(request))
        step.raised = step.raised or brief(error)

    # Downloading

    def wrap_hook(self, component: object, name: str, call: Call) -> Call:
        def traced(*arguments: Any) -> Any:
            if isinstance(arguments[0], Request) and arguments[0] is not self._request:
                return call(*arguments)
            step = self._begin(name, component)
            given = {_noun(each): each for each in arguments if not isinstance(each, Exception)}
            if "response" in given and "request" not in given:
                given["request"] = given["response"].request
            before = {noun: snapshot(each) for noun, each in given.items()}

            def end(result: Any) -> Any:
                noun = _noun(result)
                if result is None or noun not in given:
                    step.result = "None" if result is None else f"a {noun}: {brief(result)}"
                elif result is given[noun]:
                    step.result = f"the {noun}"
                else:
                    step.result = f"a new {noun}" + f": {brief(result)}" * (noun != "item")
                for each, old in before.items():
                    new = snapshot(result if result is not None and each == noun else given[each])
                    prefix = "response " if each == "response" else ""
                    step.changes.update((prefix + w, a, b) for w, a, b in differences(old, new))
                return result

            return self._run(step, call, arguments, end)

        return traced if name in PLAIN_HOOKS else call

    def wrap_transfer(self, transfer: Call) -> Call:
        def traced(request: Request) -> Any:
            if request is not self._request:
                return transfer(request)
            return self._fetch("download", request.url.partition(":")[0], transfer, request)

        return traced

    def downloaded(self, request: Request, result: Any) -> None:
        if request is self._request and isinstance(result, Request):
            self._request = result
            self._is_queued = False
            self._title = brief(result)
            self._attempt += 1

    def wrap_download(self, download: Call) -> Call:
        return lambda request: self._fetch(
            "a download on the side", "engine.download", download, request, brief(request)
        )

    def _fetch(self, hook: str, name: str, call: Call, request: Request, what: str = "") -> Any:
        def end(result: Any) -> Any:
            step.result = f"{brief(result)}{what and ' for '}{what}"
            return result

        return self._run(step := self._begin(hook, name), call, [request], end)

    # Scraping

    def wrap_callback(self, lease: Lease, call: Call) -> Call:
        request = lease.request
        assert request is not None

        def traced(result: Any) -> Any:
            is_failure = isinstance(result, Failure)
            if is_failure and request.errback is None:
                return call(result)
            method = request.errback if is_failure else (result.request or request).callback
            name = f"{type(self.crawler.spider).__name__}.{getattr(method, '__name__', 'parse')}"
            flow = _Flow(self._begin("errback" if is_failure else "callback", name))
            return self._run(flow.step, call, [result], flow.output)

        return traced

    def wrap_stream_hook(self, component: object, name: str, run: Call) -> Call:
        def traced(stream: Stream, *response: Response) -> Any:
            flow = _Flow(self._begin(name, component), reason_to_filter(component))
            return self._run(flow.step, run, [flow.input(stream), *response], flow.output)

        return traced

    def told_steps(self) -> list[Step]:
        """Every spider middleware may see the start, which is news only if it changes it."""
        return [s for s in self.steps if s.did_something or not s.hook.startswith("process_start")]


class _Flow:
    """What goes into a step that yields, and what comes out."""

    def __init__(self, step: Step, reason: str = "") -> None:
        self.step = step
        self._reason = reason
        self._is_filter = False
        self._held: dict[int, tuple[Any, Snapshot]] = {}  # what went in, and has not come out
        self._error_from_before: BaseException | None = None
        self._requests = self._items = 0

    def input(self, stream: Stream) -> Stream:
        self._is_filter = True
        return self._timed(tap(stream, self._enters), -1)

    def output(self, stream: Stream) -> Stream:
        return tap(self._timed(stream, 1), self._leaves, self._end)

    def _enters(self, each: Any) -> None:
        if each is not None:
            self._held[id(each)] = each, snapshot(each)

    def _leaves(self, each: Any) -> None:
        if each is None:
            return
        self._requests += (is_request := isinstance(each, Request))
        self._items += not is_request
        # A new object that follows one of its kind that went in is taken for a copy of that.
        key = id(each) if id(each) in self._held else next(reversed(self._held), 0)
        if (
            key
            and isinstance(self._held[key][0], Request) == is_request
            and self._is_copy(key, each)
        ):
            self.step.changes.update(differences(self._held.pop(key)[1], snapshot(each)))
        else:
            self.step.added.append(brief(each))
        if self._requests + self._items > MAX_OUTPUTS:
            self.step.raised = f"nothing, but a trace stops at {MAX_OUTPUTS:,} outputs"
            raise CloseSpider("trace_limit")

    def _is_copy(self, key: int, each: Any) -> bool:
        old = self._held[key][0]
        return old is each or not isinstance(each, Request) or old.url == each.url

    def _end(self) -> None:
        step, why = self.step, f" ({self._reason})" if self._reason else ""
        step.removed += [brief(each) + why for each, _ in self._held.values()]
        step.result = f"{counted(self._items, 'item')}, {counted(self._requests, 'request')}"
        if self._is_filter and not (step.added or step.removed):
            step.result = "the same output"

    def _timed(self, stream: Any, sign: int) -> Stream:
        """The step's own time is that of its output, less that of its input."""

        @contextmanager
        def timing() -> Iterator[None]:
            began = perf_counter()
            try:
                yield
            except Exception as error:
                if sign < 0:
                    self._error_from_before = error
                elif error is not self._error_from_before:
                    self.step.raised = brief(error)
                raise
            finally:
                self.step.seconds += sign * (perf_counter() - began)

        def plainly(objects: Iterator[Any]) -> Iterator[Any]:
            while True:
                with timing():
                    each = next(objects, _END)
                if each is _END:
                    return
                yield each

        async def awaiting(objects: AsyncIterator[Any]) -> AsyncIterator[Any]:
            while True:
                with timing():
                    each = await anext(objects, _END)
                if each is _END:
                    return
                yield each

        return awaiting(aiter(stream)) if is_async(stream) else plainly(iter(stream))


def _noun(thing: object) -> str:
    if isinstance(thing, Request | Response):
        return "request" if isinstance(thing, Request) else "response"
    return "item" if snapshot(thing) or isinstance(thing, dict) else type(thing).__name__
