"""The reactor's side of a table: when to load, how long to retry, and who has to wait."""

from __future__ import annotations

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall
from twisted.internet.task import deferLater

from minicrawl._async.blocking import in_thread
from minicrawl._async.coroutines import returns_deferred
from minicrawl._async.reactor import get_reactor
from minicrawl.extensions.tables.database import RowRefused, TableError, Unavailable
from minicrawl.extensions.tables.loader import Loader, Progress
from minicrawl.extensions.tables.spool import BATCH_BYTES, read_lines

if TYPE_CHECKING:
    from minicrawl.extensions.feedexport.rows import Fail, Refuse
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.extensions.tables")

T = TypeVar("T")

# Each batch takes the interpreter's lock from the reactor some fifty times, so few are best. These
# two leave no small one to follow: a batch has room for all, and falls between two flushes.
GATHER_BYTES = BATCH_BYTES * 7 // 8
GATHER_SECONDS = 0.55
MAX_BACKLOG_BYTES = 2 * BATCH_BYTES
FIRST_RETRY_SECONDS = 0.1
MAX_RETRY_SECONDS = 5.0


class Sender:
    def __init__(
        self, crawler: ICrawler, name: str, loader: Loader, refuse: Refuse, fail: Fail
    ) -> None:
        self.progress = Progress()  # Its refused rows have been reported.
        self.is_behind = False
        self._crawler = crawler
        self._name = name
        self._loader = loader
        self._refuse = refuse
        self._fail = fail
        self._patience = crawler.settings.getfloat("FEED_TABLE_RETRY_SECONDS")
        self._thread = ThreadPoolExecutor(1, "minicrawl-table")
        self._end = 0  # how much of the spool may be loaded
        self._is_sending = False
        self._is_retrying = False
        self._is_closed = False
        self._error: Exception | None = None
        self._timer: IDelayedCall | None = None
        self._waiting_for_room: list[Deferred[None]] = []
        self._waiting_for_rows: list[tuple[int, Future[None]]] = []

    def has_sent(self, length: int) -> bool:
        return self.progress.loaded >= length and not self._is_sending

    def offer(self, end: int) -> None:
        self._end = end
        self._take_stock()
        backlog = end - self.progress.loaded
        if backlog >= GATHER_BYTES:
            self._send()
        elif backlog > 0 and self._timer is None and not self._is_closed:
            self._timer = self._crawler.clock.callLater(GATHER_SECONDS, self._send)

    def room(self) -> Deferred[None]:
        self._waiting_for_room.append(Deferred())
        return self._waiting_for_room[-1]

    def arrival(self) -> Future[None]:
        """Of all that has been offered, which is sent at once."""
        arrived: Future[None] = Future()
        self._waiting_for_rows.append((self._end, arrived))
        self._take_stock()
        self._send()
        return arrived

    async def drain(self) -> None:
        self._fail = lambda error: None  # It is raised here.
        done: Deferred[None] = Deferred()
        arrived = self.arrival()
        arrived.add_done_callback(lambda _: done.callback(None))
        await done
        arrived.result()

    def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        self._cancel_timer()
        self._thread.submit(self._loader.close)
        self._thread.shutdown(wait=False)

    def in_thread(self, function: Callable[..., T], *arguments: Any) -> Deferred[T]:
        return in_thread(self._thread, function, *arguments)

    async def retrying(
        self, function: Callable[..., T], *arguments: Any, after: type[Exception] = Unavailable
    ) -> T:
        clock = self._crawler.clock
        deadline = None
        pause = FIRST_RETRY_SECONDS
        while True:
            try:
                result = await self.in_thread(function, *arguments)
            except after as error:
                if deadline is None:
                    deadline = clock.seconds() + self._patience
                    logger.warning("The crawl waits for %s: %s", self._name, error)
                if clock.seconds() >= deadline or self._is_closed:
                    raise TableError(
                        f"{error}, for {self._patience:g} seconds (FEED_TABLE_RETRY_SECONDS)"
                    ) from None
            else:
                if deadline is not None:
                    logger.info("%s takes rows again", self._name)
                self._is_retrying = False
                return result
            self._is_retrying = True
            self._take_stock()
            self._crawler.stats.inc_value("feedexport/table_retry_count")
            await deferLater(clock, min(pause, max(0, deadline - clock.seconds())))
            pause = min(2 * pause, MAX_RETRY_SECONDS)

    async def advance(self, progress: Progress) -> None:
        """Report the rows that were refused on the way there."""
        while self.progress.refused < progress.refused:
            lines, position = await self.in_thread(
                read_lines, self._loader.refusals, self.progress.refused, progress.refused
            )
            self.progress = self.progress._replace(refused=position)
            for url, fields, reason in lines:
                self._refuse(fields, RowRefused(reason), url)
        self.progress = progress

    @returns_deferred
    async def _send(self) -> None:
        self._cancel_timer()
        if self._is_sending or self._error is not None:
            return
        self._is_sending = True
        try:
            while self.progress.loaded < self._end and not self._is_closed:
                progress = await self.retrying(self._loader.load_batch, self.progress, self._end)
                await self.advance(progress)
                self._take_stock()
        except Exception as error:
            self._error = error
            if not self._is_closed:
                self._fail(error)
            self._take_stock()
        finally:
            self._is_sending = False

    def _take_stock(self) -> None:
        """Let those go on who can. They may offer more rows at once."""
        loaded = self.progress.loaded
        has_backlog = self._end - loaded > MAX_BACKLOG_BYTES
        self.is_behind = (has_backlog or self._is_retrying) and self._error is None
        rows = self._waiting_for_rows
        while rows and (rows[0][0] <= loaded or self._error is not None):
            end, arrived = rows.pop(0)
            if end <= loaded:
                arrived.set_result(None)
            else:
                arrived.set_exception(self._error)
        if not self.is_behind and self._waiting_for_room:
            waiting = self._waiting_for_room
            self._waiting_for_room = []
            for each in waiting:
                each.callback(None)

    def _cancel_timer(self) -> None:
        if self._timer is not None and self._timer.active():
            self._timer.cancel()
        self._timer = None


def block_until(arrived: Future[None]) -> None:
    """In a thread, which must not outlive a reactor that was stopped by force."""
    while not arrived.done():
        if not get_reactor().running:
            raise TableError("the crawl has stopped")
        with suppress(TimeoutError):
            arrived.exception(timeout=1)
    arrived.result()
