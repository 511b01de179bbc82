"""Delivers a crawl's signals to their receivers."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable
from typing import Any

from twisted.internet.defer import Deferred, gatherResults, succeed
from twisted.python.failure import Failure

from minicrawl._async.coroutines import is_pending, to_awaitable, to_deferred
from minicrawl._components.hooks import keywords_of
from minicrawl.exceptions import StopDownload

__all__ = ["SignalManager"]

logger = logging.getLogger(__name__)

Receiver = Callable[..., Any]
Results = list[tuple[Receiver, Any]]
Expected = type[BaseException] | tuple[type[BaseException], ...]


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

    def connections(self) -> list[tuple[Any, Receiver]]:
        return [(key, each[0]) for key, entries in self._receivers.items() for each in entries]

    def connect(self, receiver: Receiver, signal: Any, **kwargs: Any) -> None:
        self.disconnect(receiver, signal)
        entry = (receiver, keywords_of(receiver))
        self._receivers[signal] = (*self._receivers.get(signal, ()), entry)

    def disconnect(self, receiver: Receiver, signal: Any, **kwargs: Any) -> None:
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
        entries = self._receivers.get(signal)
        if not entries:
            return []
        arguments["signal"] = signal
        arguments.setdefault("sender", self.sender)
        results = []
        for receiver, names in entries:
            try:
                if names is None:
                    result = receiver(**arguments)
                elif not names:
                    result = receiver()
                else:
                    result = receiver(**{n: arguments[n] for n in names if n in arguments})
            except (Exception, SystemExit):  # sys.exit() must not skip the feeds' receivers.
                result = self._failed(Failure(), receiver, dont_log)
            if result is not None and is_pending(result):
                result = to_deferred(result).addErrback(self._failed_later, receiver, dont_log)
            results.append((receiver, result))
        return results

    def send_catch_log_deferred(self, signal: Any, **arguments: Any) -> Deferred[Results]:
        """Like ``send_catch_log``, but waits for asynchronous receivers."""
        results = self.send_catch_log(signal, **arguments)
        pending = still_at_work(results)
        return succeed(results) if pending is None else pending

    def send_catch_log_async(self, signal: Any, **arguments: Any) -> Awaitable[Results]:
        return to_awaitable(self.send_catch_log_deferred(signal, **arguments))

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

    def _failed(self, failure: Failure, receiver: Receiver, expected: Expected) -> Failure:
        if not isinstance(failure.value, (StopDownload, expected)):
            where = getattr(receiver, "__qualname__", repr(receiver))
            if hasattr(self.sender, "failures"):
                self.sender.failures.record("code", failure, where=where)
            else:
                logger.error("The signal receiver %s raised", where, exc_info=failure.value)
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
