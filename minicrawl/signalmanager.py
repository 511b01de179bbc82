"""Delivers a crawl's signals to their receivers."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable, Coroutine
from importlib import import_module
from typing import Any

from twisted.internet.defer import Deferred, gatherResults, succeed
from twisted.python.failure import Failure

from minicrawl import signals
from minicrawl._async.coroutines import is_pending, to_awaitable, to_deferred
from minicrawl._async.tasks import to_coroutine
from minicrawl._components.dispatched import DispatchedReceivers
from minicrawl._components.hooks import keywords_of
from minicrawl.exceptions import StopDownload

__all__ = ["SignalManager"]

logger = logging.getLogger(__name__)

Receiver = Callable[..., Any]
Results = list[tuple[Receiver, Any]]
Expected = type[BaseException] | tuple[type[BaseException], ...]

_DISPATCHER = "pydispatch.dispatcher"


def __getattr__(name: str) -> Any:
    """Recipes for Scrapy import PyDispatcher's ``dispatcher`` from here."""
    if name != "dispatcher":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return import_module(_DISPATCHER)
    except ModuleNotFoundError as error:
        raise ImportError(
            "dispatcher is PyDispatcher's. Run `pip install pydispatcher`, "
            "or connect the receiver with crawler.signals.connect()."
        ) from error


class SignalManager:
    """Any hashable object is a signal. A receiver gets only the arguments that it names.

    What one receiver raises is recorded, and never reaches the sender or the other receivers.
    """

    def __init__(self, sender: Any = None) -> None:
        self.sender = sender
        # Replaced, never changed, so that a receiver may disconnect while a signal is sent.
        self._receivers: dict[Any, tuple[tuple[Receiver, tuple[str, ...] | None], ...]] = {}
        # Asked for each link, so it is no Python function. A signal without receivers has no key.
        self.has_receivers: Callable[[Any], bool] = self._receivers.__contains__
        self.revision = 0  # It goes up whenever the receivers change.
        self._entries_of: Callable[[Any], Any] = self._receivers.get
        self._dispatched: DispatchedReceivers | None = None

    def connections(self) -> list[tuple[Any, Receiver]]:
        return [(key, each[0]) for key, entries in self._receivers.items() for each in entries]

    def connect(self, receiver: Receiver, signal: Any, **kwargs: Any) -> None:
        if dispatcher := self._dispatcher_for_any_sender():
            dispatcher.connect(receiver, signal, weak=kwargs.get("weak", True))
        else:
            self._attach(receiver, signal)

    def disconnect(self, receiver: Receiver, signal: Any, **kwargs: Any) -> None:
        if dispatcher := self._dispatcher_for_any_sender():
            dispatcher.disconnect(receiver, signal, weak=kwargs.get("weak", True))
        else:
            self._detach(receiver, signal)

    def _attach(self, receiver: Receiver, signal: Any) -> None:
        self._detach(receiver, signal)
        entry = (receiver, keywords_of(receiver))
        self._receivers[signal] = (*self._receivers.get(signal, ()), entry)

    def _detach(self, receiver: Receiver, signal: Any) -> None:
        self.revision += 1
        rest = tuple(each for each in self._receivers.pop(signal, ()) if each[0] != receiver)
        if rest:
            self._receivers[signal] = rest

    def disconnect_all(self, signal: Any, **kwargs: Any) -> None:
        self.revision += 1
        self._receivers.pop(signal, None)

    def send_catch_log(self, signal: Any, dont_log: Expected = (), **arguments: Any) -> Results:
        """Call each receiver, and return it with its result, or a Failure.

        An asynchronous receiver is started but not waited for; its result is a Deferred.
        """
        entries = self._entries_of(signal)
        if not entries:
            return []
        arguments["signal"] = signal
        arguments.setdefault("sender", self.sender)
        results = []
        for receiver, names in entries:
            try:
                if names is None:
                    result = receiver(**arguments)
                else:
                    named = {}  # A comprehension would be a call of its own in Python 3.11.
                    for name in names:
                        if name in arguments:
                            named[name] = arguments[name]
                    result = receiver(**named)
            except (Exception, SystemExit):  # sys.exit() must not skip the feeds' receivers.
                result = self._failed(Failure(), receiver, dont_log)
            if result is not None and is_pending(result):
                result = to_deferred(result).addErrback(self._failed_later, receiver, dont_log)
            results.append((receiver, result))
        return results

    def send_catch_log_deferred(self, signal: Any, **arguments: Any) -> Deferred[Results]:
        """Like ``send_catch_log``, but waits for asynchronous receivers."""
        # The signals of a crawl's opening and closing come this way, and none that is frequent.
        dispatched = self._follow_dispatcher()
        if dispatched is not None:
            dispatched.catch_up_on_all()
        results = self.send_catch_log(signal, **arguments)
        if dispatched is not None and signal is signals.engine_stopped:
            dispatched.let_go()
        pending = still_at_work(results)
        return succeed(results) if pending is None else pending

    def send_catch_log_async(self, signal: Any, **arguments: Any) -> Coroutine[Any, Any, Results]:
        return to_coroutine(self.send_catch_log_deferred(signal, **arguments))

    async def wait_for(self, signal: Any) -> None:
        sent: Deferred[None] = Deferred()

        def receive() -> None:
            if not sent.called:
                sent.callback(None)

        self.connect(receive, signal)
        try:
            await to_awaitable(sent)
        finally:
            self.disconnect(receive, signal)

    # Receivers that were connected through PyDispatcher

    def leave_dispatched_to_the_parent(self) -> None:
        """In a new worker. Those so far are copies, and what they gather would be lost."""
        if dispatched := self._follow_dispatcher():
            dispatched.ignore_those_so_far()

    def _follow_dispatcher(self) -> DispatchedReceivers | None:
        """A program that never imports PyDispatcher keeps the plain look-ups."""
        if self._dispatched is None and _DISPATCHER in sys.modules:
            dispatched = DispatchedReceivers(
                self.sender, self._is_connected, self._attach, self._detach
            )

            def entries_of(signal: Any) -> Any:
                dispatched.catch_up(signal)
                return self._receivers.get(signal)

            self._dispatched = dispatched
            self._entries_of = entries_of
            self.has_receivers = lambda signal: entries_of(signal) is not None
        return self._dispatched

    def _is_connected(self, receiver: Receiver, signal: Any) -> bool:
        return any(each[0] == receiver for each in self._receivers.get(signal, ()))

    def _dispatcher_for_any_sender(self) -> Any:
        """``SignalManager(dispatcher.Any)`` is a way to hear every crawl."""
        dispatcher = sys.modules.get(_DISPATCHER)
        return dispatcher if dispatcher and self.sender is dispatcher.Any else None

    def _failed(self, failure: Failure, receiver: Receiver, expected: Expected) -> Failure:
        if not isinstance(failure.value, (StopDownload, expected)):
            where = getattr(receiver, "__qualname__", repr(receiver))
            if hasattr(self.sender, "failures"):
                self.sender.failures.record("code", failure, where=where)
            else:
                raised: Any = failure.type, failure.value, failure.getTracebackObject()
                logger.error("The signal receiver %s raised", where, exc_info=raised)
        return failure

    def _failed_later(self, failure: Failure, receiver: Receiver, expected: Expected) -> _Raised:
        return _Raised(self._failed(failure, receiver, expected))


class _Raised:
    """Carries a Failure along a Deferred's callbacks without it counting as unhandled."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


def _outcome(receiver: Receiver, result: Any) -> Deferred[tuple[Receiver, Any]]:
    if not isinstance(result, Deferred):
        return succeed((receiver, result))
    return result.addCallback(
        lambda value: (receiver, value.failure if isinstance(value, _Raised) else value)
    )


def still_at_work(results: Results) -> Deferred[Any] | None:
    """A Deferred of the end of the asynchronous receivers, if there are any."""
    for _, result in results:
        if result is not None and isinstance(result, Deferred):
            return gatherResults([_outcome(receiver, each) for receiver, each in results])
    return None


def first_raised(results: Results, expected: Expected) -> Any:
    """The first exception of an expected type that a receiver raised, or None."""
    for _, result in results:
        if isinstance(result, Failure) and isinstance(result.value, expected):
            return result.value
    return None
