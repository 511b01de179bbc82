"""The chain of spider middlewares."""

from __future__ import annotations

from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from inspect import isasyncgenfunction, iscoroutinefunction, isgeneratorfunction, unwrap
from typing import TYPE_CHECKING, Any, NamedTuple

from twisted.internet.defer import Deferred, succeed
from twisted.python.failure import Failure

from minicrawl._async.coroutines import (
    Stream,
    Taker,
    as_async,
    consume,
    is_async,
    is_pending,
    to_awaitable,
    to_deferred,
)
from minicrawl._components.hooks import spider_for
from minicrawl._components.refusals import other_arguments
from minicrawl.core.streamhooks import StreamHook
from minicrawl.exceptions import ConfigurationError, InvalidOutput
from minicrawl.http import Request, Response
from minicrawl.middleware import Hook, MiddlewareManager
from minicrawl.spidermiddlewares.base import BaseSpiderMiddleware
from minicrawl.spiders._output import as_stream, is_item

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["SpiderMiddlewareManager"]

# Runs the callback for a response, or the errback for a failure. Returns a stream or a Deferred.
CallSpider = Callable[["Response | Failure"], Any]


class _Stage(NamedTuple):
    """One middleware, as the spider's output meets it."""

    output: Callable[..., Stream] | None
    exception: Hook | None
    is_filter: bool  # It looks at one object at a time, so an exception may as well go through it.


class SpiderMiddlewareManager(MiddlewareManager):
    """Responses go up the priorities, and output and exceptions come back down."""

    setting = "SPIDER_MIDDLEWARES"
    component_name = "spider middleware"

    def __init__(self, *middlewares: Any, crawler: ICrawler) -> None:
        super().__init__(*middlewares, crawler=crawler)
        self._input_hooks = self._hooks("process_spider_input", "response")
        self._stages = [self._stage(middleware) for middleware in reversed(middlewares)]
        self._start_hooks = [self._own_start_hooks(each) for each in reversed(middlewares)]

    @other_arguments("Give it the stream that the spider's start() returns.")
    def process_start(self, start: Stream) -> Stream:
        for hooks in filter(None, self._start_hooks):
            start = hooks[-1 if is_async(start) else 0](start)
        return start

    def process_start_requests(self, start_requests: Stream, spider: Any = None) -> Deferred[Any]:
        return succeed(self.process_start(start_requests))

    def scrape_response(
        self,
        scrape_func: Callable[..., Any],
        response: Response,
        request: Request,
        spider: Any = None,
    ) -> Deferred[list[Any]]:
        """All that comes out of the chain, for trying it outside a crawl."""
        output: list[Any] = []

        def call_spider(result: Response | Failure) -> Deferred[Stream]:
            given = scrape_func(result, request, *spider_for(scrape_func, spider))
            return to_deferred(given).addCallback(as_stream)

        chain = self.build_chain(call_spider, response, output.append)
        chain.callback(response)
        return chain.addCallback(lambda _: output)

    async def scrape_response_async(
        self, scrape_func: Callable[..., Any], response: Response, request: Request
    ) -> AsyncIterator[Any]:
        output = await to_awaitable(self.scrape_response(scrape_func, response, request))
        return as_async(output)

    def build_chain(
        self, call_spider: CallSpider, response: Response, take: Taker
    ) -> Deferred[Any]:
        """The whole chain, which hands each request and item that comes out of it to ``take``.

        Fire it with the response. Do that last, as a fired Deferred loops anew for each addition.
        """
        way_out = _WayOut(self._stages, response, take)
        chain: Deferred[Any] = Deferred()
        chain.addCallback(self._process_input)
        chain.addBoth(call_spider)
        ended: Deferred[None] = chain.addCallbacks(way_out.send, way_out.send_failure)
        return ended.addBoth(way_out.send_recovered)

    def _process_input(self, response: Response) -> Response:
        for hook in self._input_hooks:
            if (result := hook.call(response)) is not None:
                raise hook.wrong_result(result, "None, or raise an exception")
        return response

    def _own_start_hooks(self, middleware: Any) -> list[Callable[..., Stream]]:
        """The classic hook before the async one, as far as the middleware has them."""
        return [
            self._stream_hook(middleware, name, hook)
            for name in ("process_start_requests", "process_start")
            if (hook := self._hook(middleware, name, name.removeprefix("process_")))
        ]

    def _stage(self, middleware: Any) -> _Stage:
        for name in ("process_spider_input", "process_spider_exception"):
            if iscoroutinefunction(getattr(middleware, name, None)):
                raise ConfigurationError(
                    f"{type(middleware).__name__}.{name} cannot be async. Use a plain def."
                )
        exception = self._hook(middleware, "process_spider_exception", "response", "exception")
        is_filter = all(
            getattr(type(middleware), name, None) is getattr(BaseSpiderMiddleware, name)
            for name in ("process_spider_output", "process_spider_output_async")
        )
        return _Stage(self._output_hook(middleware), exception, is_filter)

    def _output_hook(self, middleware: Any) -> Callable[..., Stream] | None:
        twin = self._hook(middleware, "process_spider_output_async", "response", "result")
        if hook := self._hook(middleware, "process_spider_output", "response", "result"):
            return self._stream_hook(middleware, "process_spider_output", hook, twin)
        return twin and self._stream_hook(middleware, "process_spider_output_async", twin)

    def _stream_hook(
        self, middleware: Any, name: str, hook: Hook, twin: Hook | None = None
    ) -> Callable[..., Stream]:
        run = StreamHook(hook, _as_written(getattr(middleware, name)), twin)
        listener = self.crawler.listener
        return run if listener is None else listener.wrap_stream_hook(middleware, name, run)


class _WayOut:
    """The way of one response's output through the stages.

    An exception is offered once to each stage after the one that raised it. What a stage returns
    for it takes the remaining stages as a stream of its own, when the first stream has ended.
    """

    def __init__(self, stages: list[_Stage], response: Response, take: Taker) -> None:
        self._stages = stages
        self._response = response
        self._take = take
        self._recovered: list[tuple[Stream, int]] = []
        self._unhandled: BaseException | None = None

    def send(self, stream: Stream, first: int = 0) -> Deferred[None]:
        source, may_recover = first, False
        for position in range(first, len(self._stages)):
            output, exception, is_filter = self._stages[position]
            may_recover |= exception is not None
            if output is not None:
                if may_recover or not is_filter:
                    stream = self._guard(stream, source)
                source, may_recover = position + 1, False
                try:
                    stream = output(stream, self._response)
                except Exception:
                    return self.send_failure(Failure(), source)
        return consume(self._guard(stream, source), self._take)

    def send_failure(self, failure: Failure, first: int = 0) -> Deferred[None]:
        chain: Deferred[Any] = succeed(failure.value)
        chain.addCallback(self._recover, first)
        # On Twisted 24.3 only the first Failure of an exception knows where it was raised.
        return chain.addErrback(lambda raised: failure if raised.value is failure.value else raised)

    def send_recovered(self, outcome: Any) -> Any:
        if not self._recovered:
            return outcome
        sent = self.send(*self._recovered.pop(0)).addBoth(self.send_recovered)
        return sent.addCallback(lambda _: outcome)

    def _guard(self, stream: Any, source: int) -> Stream:
        if is_async(stream):
            return self._guard_async(stream, source)
        return self._guard_plain(stream, source)

    def _guard_plain(self, stream: Iterable[Any], source: int) -> Iterator[Any]:
        try:
            yield from stream
        except Exception as error:
            self._recover(error, source)

    async def _guard_async(self, stream: AsyncIterable[Any], source: int) -> AsyncIterator[Any]:
        try:
            async for each in stream:
                yield each
        except Exception as error:
            self._recover(error, source)

    def _recover(self, error: BaseException, first: int) -> None:
        """Offer an exception to the stages from ``first`` on; raise it if none deals with it."""
        if error is not self._unhandled and not isinstance(error, InvalidOutput):
            for position in range(first, len(self._stages)):
                hook = self._stages[position].exception
                try:
                    if hook and (answer := hook.call(self._response, error)) is not None:
                        self._recovered.append((_recovery(answer, hook), position + 1))
                        return
                except Exception as another:
                    error = another
                    break
        self._unhandled = error
        raise error


def _as_written(method: Any) -> Any:
    """A plain decorator hides that the method inside wants an async stream."""
    inner = unwrap(method)
    is_plain = not (isgeneratorfunction(method) or iscoroutinefunction(method))
    return inner if is_plain and isasyncgenfunction(inner) else method


def _recovery(answer: Any, hook: Hook) -> Stream:
    stream = as_stream(answer)
    is_many = stream is answer and not is_pending(answer)  # A Deferred can be iterated too.
    if is_many or isinstance(answer, Request) or is_item(answer):
        return stream
    raise hook.wrong_result(answer, "None, an iterable, an item or a Request")
