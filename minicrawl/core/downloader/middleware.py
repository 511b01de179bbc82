"""The chain of downloader middlewares."""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Iterator
from functools import cached_property, partial
from pathlib import Path
from traceback import walk_tb
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred, fail, succeed
from twisted.python.failure import Failure

from minicrawl._async.coroutines import is_pending, to_deferred
from minicrawl._async.tasks import to_coroutine
from minicrawl._components.hooks import bind_spider
from minicrawl.core.downloader.methods import Method, Methods
from minicrawl.core.slots import Recalled
from minicrawl.exceptions import IgnoreRequest, RescheduleLimitError
from minicrawl.http import Request, Response
from minicrawl.middleware import Hook, MiddlewareManager

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["DownloaderMiddlewareManager"]

Transfer = Callable[[Request], "Deferred[Response]"]

_BUILT_IN_FOLDER = str(Path(__file__).parents[2] / "downloadermiddlewares")


class DownloaderMiddlewareManager(MiddlewareManager):
    """Requests go up the priorities, and responses and exceptions come back down.

    Each step loops over its hooks, and leaves the rest of them to a Deferred's callback only
    when one is asynchronous.
    """

    setting = "DOWNLOADER_MIDDLEWARES"

    def __init__(self, *middlewares: Any, crawler: ICrawler) -> None:
        super().__init__(*middlewares, crawler=crawler)
        self._request_hooks = self._hooks("process_request", "request")
        self._response_hooks = self._hooks("process_response", "request", "response")[::-1]
        self._exception_hooks = self._hooks("process_exception", "request", "exception")[::-1]
        self._chained = middlewares  # A plug-in may give ``middlewares`` another value.
        self._max_reschedules = crawler.settings.getint("RESCHEDULE_MAX_TIMES")
        self._offer_response_exceptions = crawler.settings.getbool(
            "DOWNLOADER_MIDDLEWARE_RESPONSE_EXCEPTIONS"
        )

    @cached_property
    def methods(self) -> dict[str, Methods]:
        """By their name. What is changed here holds for the requests that follow."""
        chains = {}
        for name, hooks, step, parameters in (
            ("process_request", self._request_hooks, 1, ("request",)),
            ("process_response", self._response_hooks, -1, ("request", "response")),
            ("process_exception", self._exception_hooks, -1, ("request", "exception")),
        ):
            found = (getattr(each, name, None) for each in self._chained[::step])
            hook_for = partial(self._hook_for, name, parameters)
            chains[name] = Methods([each for each in found if each is not None], hooks, hook_for)
        return chains

    def _hook_for(self, name: str, parameters: tuple[str, ...], method: Method) -> Any:
        owner = getattr(method, "__self__", None)
        if getattr(owner, name, None) != method:
            owner = SimpleNamespace(**{name: method})
        return self._hook(owner, name, *parameters)

    def download(
        self,
        download_func: Any = None,
        request: Any = None,
        spider: Any = None,
        *,
        transfer: Any = None,
    ) -> Deferred[Response | Request]:
        """For a function of the user's, which may be async and may take the spider.

        ``transfer`` is an earlier name of ``download_func``.
        """
        call = bind_spider(download_func or transfer, self.crawler, 1)
        return self.send_through(lambda request: to_deferred(call(request)), request)

    def download_async(
        self, download_func: Callable[..., Any], request: Request
    ) -> Coroutine[Any, Any, Response | Request]:
        return to_coroutine(self.download(download_func, request))

    def send_through(self, transfer: Transfer, request: Request) -> Deferred[Response | Request]:
        chain: Any
        try:
            answer = self._first_answer(None, None, iter(self._request_hooks), request)
            chain = transfer(request) if answer is None else to_deferred(answer)
        except BaseException:  # As in any Deferred's callback.
            answer, chain = None, fail()
        if answer is not None:
            chain.addCallback(lambda answer: transfer(request) if answer is None else answer)
        chain.addErrback(self._process_exception, request)
        chain.addCallback(self._process_response, None, iter(self._response_hooks), request)
        if self._offer_response_exceptions:
            chain.addErrback(self._process_exception, request)
        result: Deferred[Any] = chain.addErrback(self._count_ignored, request)
        return result

    def _count_ignored(self, failure: Failure, request: Request) -> Failure:
        if isinstance(failure.value, IgnoreRequest):
            frames = [frame for frame, _ in walk_tb(failure.getTracebackObject())]
            raiser = frames[-1].f_code.co_filename if frames else ""
            # The built-in middlewares count what they drop, under causes of their own.
            if not raiser.startswith(_BUILT_IN_FOLDER):
                self.crawler.failures.dropped("ignored by a downloader middleware", request.url)
        return failure

    def _first_answer(
        self,
        answer: Any,
        hook: Hook | None,
        hooks: Iterator[Hook],
        request: Request,
        error: BaseException | None = None,
    ) -> Any:
        """Carry on from one hook's answer, until a hook answers with something other than None."""
        if answer is None:
            for hook in hooks:
                answer = hook.call(request) if error is None else hook.call(request, error)
                if answer is not None:
                    break
            else:
                return None
        assert hook is not None
        if is_pending(answer):
            return to_deferred(answer).addCallback(self._first_answer, hook, hooks, request, error)
        return self._checked(answer, hook, request, "None, a Response or a Request")

    def _process_exception(self, failure: Failure, request: Request) -> Any:
        if isinstance(failure.value, Recalled) or hasattr(failure, "was_offered"):
            return failure

        def unanswered(outcome: Failure) -> Failure:
            outcome.was_offered = True  # type: ignore[attr-defined]
            return outcome

        chain: Deferred[Any] = succeed(None)
        hooks = iter(self._exception_hooks)
        chain.addCallback(self._first_answer, None, hooks, request, failure.value)
        chain.addCallback(lambda answer: failure if answer is None else answer)
        return chain.addErrback(unanswered)

    def _process_response(
        self, result: Any, hook: Hook | None, hooks: Iterator[Hook], request: Request
    ) -> Any:
        """Carry on from one hook's result, for as long as hooks return a response."""
        if isinstance(result, Response):
            for hook in hooks:
                result = hook.call(request, result)
                if not isinstance(result, Response):
                    break
            else:
                request.meta.pop("reschedule_times", None)
                return result
        if hook is None:
            return result
        if is_pending(result):
            return to_deferred(result).addCallback(self._process_response, hook, hooks, request)
        return self._checked(result, hook, request, "a Response or a Request")

    def _checked(self, result: Any, hook: Hook, request: Request, allowed: str) -> Any:
        if not isinstance(result, Response | Request):
            raise hook.wrong_result(result, allowed)
        if result is request:
            times = request.meta["reschedule_times"] = request.meta.get("reschedule_times", 0) + 1
            if times > self._max_reschedules:
                raise RescheduleLimitError(
                    f"{hook.name} handed the same request back more than {self._max_reschedules} "
                    "times. Return None to let a request go on, or raise RESCHEDULE_MAX_TIMES."
                )
            request.dont_filter = True  # It is not its own duplicate.
        return result
