"""One request's progress, with its limits on size and time, whichever client carries it."""

from __future__ import annotations

import logging
from collections.abc import Callable
from ipaddress import IPv4Address, IPv6Address
from math import inf
from time import monotonic
from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall, IReactorCore, IReactorTime
from twisted.python.failure import Failure

from minicrawl._transport.parser import Pairs
from minicrawl._transport.routes import Route
from minicrawl.exceptions import (
    DownloadCancelledError,
    DownloadTimeoutError,
    ResponseDataLossError,
)

logger = logging.getLogger("minicrawl.transport")

# Timeouts that fall this close together are served by one pass over the transfers.
_TIMER_GRAIN = 0.02
# The timer runs this often while there are deadlines, since its lateness shows a blocked reactor.
_PULSE_SECONDS = 0.1


def is_redirect(status: int, headers: Pairs) -> bool:
    """Browsers never read the body of one, so servers get away with any damage to it."""
    has_location = (name.lower() == b"location" for name, _ in headers)
    return status in (301, 302, 303, 307, 308) and any(has_location)


class Transfer:
    """``finished`` fires with the transfer itself, which by then holds the reply."""

    # Set by the caller before the transfer starts. A limit of 0 is no limit.
    timeout: float = 0
    max_size = 0
    warn_size = 0
    fail_on_dataloss = True
    # A listener returns a true value to stop the transfer, and finds it again in ``stopped``.
    on_head: Callable[[Pairs, int | None], Any] | None = None
    on_data: Callable[[bytes], Any] | None = None

    # Set by the client.
    abort: Callable[[], object] | None = None  # Undoes the step that is under way.
    ip_address: IPv4Address | IPv6Address | None = None
    certificate: Any = None

    # The reply.
    status = 0
    protocol = ""
    headers: Pairs
    latency: float | None = None
    flag: str | None = None
    stopped: Any = None
    over = False

    deadline = inf
    _size = 0

    def __init__(self, method: str, route: Route, path: bytes, watch: Watch) -> None:
        self.method = method
        self.route = route
        self.path = path
        self.finished: Deferred[Transfer] = Deferred(self._cancel)
        self._watch = watch
        self._started = watch.seconds()
        self._pieces: list[bytes] = []

    @property
    def body(self) -> bytes:
        return b"".join(self._pieces)

    def start(self) -> None:
        if self.timeout:
            self.deadline = self._started + self.timeout
        self._watch.add(self)

    def head_received(self, status: int, protocol: str, headers: Pairs, length: int | None) -> None:
        self.status, self.protocol, self.headers = status, protocol, headers
        self.latency = self._watch.seconds() - self._started
        if self.on_head and (stop := self.on_head(headers, length)):
            self._stop(stop)
        elif length:
            self._check_size(length)

    def data_received(self, data: bytes) -> None:
        if self.over:
            return
        self._pieces.append(data)
        self._size += len(data)
        if self.on_data and (stop := self.on_data(data)):
            self._stop(stop)
        else:
            self._check_size(self._size)

    def complete(self, flag: str | None = None) -> None:
        self.flag = flag
        self._end(self)

    def cut_short(self) -> None:
        if self.fail_on_dataloss and not is_redirect(self.status, self.headers):
            self.fail(
                ResponseDataLossError(
                    f"The connection to {self.route} ended after {self._size} bytes of the body. "
                    "To keep such replies, set DOWNLOAD_FAIL_ON_DATALOSS = False."
                )
            )
        else:
            self.complete("dataloss")

    def fail(self, error: BaseException | Failure) -> None:
        if not self.over:
            self._pieces.clear()
            self._end(error if isinstance(error, Failure) else Failure(error))

    def excuse(self, seconds: float, now: float) -> None:
        """Nothing could be read for so long, which is no fault of the server's."""
        self.deadline += min(seconds, now - self._started)

    def time_out(self) -> None:
        self.fail(
            DownloadTimeoutError(
                f"No whole reply from {self.route} in {self.timeout:g} seconds (DOWNLOAD_TIMEOUT)."
            )
        )

    def _check_size(self, size: int) -> None:
        if 0 < self.max_size < size:
            self.fail(
                DownloadCancelledError(
                    f"The body passes the limit of {self.max_size} bytes (DOWNLOAD_MAXSIZE)."
                )
            )
        elif 0 < self.warn_size < size:
            logger.warning(
                "The body of %s%s is larger than %d bytes (DOWNLOAD_WARNSIZE).",
                self.route.authority.decode(),
                self.path.decode(),
                self.warn_size,
            )
            self.warn_size = 0

    def _stop(self, reason: Any) -> None:
        self.stopped = reason
        self.complete("download_stopped")

    def _cancel(self, _: object) -> None:
        self.fail(DownloadCancelledError("The download was cancelled."))

    def _end(self, result: Any) -> None:
        if self.over:
            return
        self.over = True
        self._watch.active.discard(self)
        abort, self.abort = self.abort, None
        if abort is not None:
            abort()
        self.finished.callback(result)


class Watch:
    """Times out any number of transfers with one timer, as a timer for each is costly."""

    def __init__(self, clock: IReactorTime) -> None:
        self.seconds = clock.seconds
        self.active: set[Transfer] = set()
        self._clock = clock
        self._timer: IDelayedCall | None = None
        self._due = inf
        self._really_due = inf  # The time of day may jump.
        self._can_be_blocked = IReactorCore.providedBy(clock)  # A fake clock is never late.

    def add(self, transfer: Transfer) -> None:
        self.active.add(transfer)
        if transfer.deadline < self._due:
            self._wake_at(transfer.deadline)

    def close(self) -> None:
        for transfer in list(self.active):
            transfer.finished.cancel()
        self._wake_at(inf)

    def _wake_at(self, due: float) -> None:
        if self._timer is not None and self._timer.active():
            self._timer.cancel()
        self._due = due
        if due < inf:
            now = self.seconds()
            delay = min(max(due - now, 0), _PULSE_SECONDS)
            self._due = now + delay
            self._really_due = monotonic() + delay
            self._timer = self._clock.callLater(delay, self._expire)

    def _expire(self) -> None:
        now = self.seconds()
        blocked = min(now - self._due, monotonic() - self._really_due)
        if self._can_be_blocked and blocked > _TIMER_GRAIN:
            for transfer in self.active:
                transfer.excuse(blocked, now)
        for transfer in [each for each in self.active if each.deadline <= now]:
            transfer.time_out()
        earliest = min((each.deadline for each in self.active), default=inf)
        self._wake_at(max(earliest, now + _TIMER_GRAIN))
