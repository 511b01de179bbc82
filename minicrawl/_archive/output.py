"""The archive of a crawl: takes records on the reactor, and has a thread write them.

In a job it is a checkpoint: all that came before a commit is on the disk by then. A resume takes
nothing back but a record that is not whole, since each of the others tells of a real exchange.
"""

from __future__ import annotations

import errno
import logging
import re
import time
from collections import deque
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from twisted.internet.interfaces import IDelayedCall
from twisted.python.failure import Failure

from minicrawl import signals
from minicrawl._archive import CHECKPOINT, replayed_paths
from minicrawl._archive.file import SOFTWARE, ArchiveFile
from minicrawl._async.blocking import LOCAL, in_thread
from minicrawl._async.coroutines import returns_deferred
from minicrawl._version import __version__
from minicrawl.core.checkpoint import Unsynced
from minicrawl.exceptions import ConfigurationError

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.archive")

WRITE_SECONDS = 0.1  # The longest that a record waits in memory.
WRITE_BYTES = 512 * 1024
_SPECIFICATION = "https://iipc.github.io/warc-specifications/specifications/warc-format/warc-1.1/"


class ArchiveError(OSError):
    """Records could not be written. The message says what to do."""


def is_compressed(name: object) -> bool:
    if not str(name).lower().endswith((".warc", ".warc.gz")):
        raise ConfigurationError(
            f"An archive's name ends in .warc.gz or .warc, and {str(name)!r} does not."
        )
    return str(name).lower().endswith(".gz")


class Output:
    def __init__(self, crawler: ICrawler) -> None:
        self._crawler = crawler
        self._name = str(crawler.settings["ARCHIVE_FILE"])
        self._path = _expanded(self._name, crawler.spider.name)
        self._file: ArchiveFile | None = None
        self._first_length = 0  # when it was opened; before that, what the job knows of it
        self._added_bytes = 0
        self._held_bytes = 0  # in the queue, and not yet given to a thread
        self._count = 0
        self._queue: deque[bytes] = deque()
        self._writing = Lock()  # The job's thread writes too.
        self._timer: IDelayedCall | None = None
        self._error: OSError | None = None
        self._has_reported = False
        crawler.checkpoints.built_in[CHECKPOINT] = self
        crawler.signals.connect(self._open, signals.spider_opened)
        crawler.signals.connect(self._close, signals.spider_closed)

    @returns_deferred
    async def _open(self) -> None:
        settings = self._crawler.settings
        if self._path.resolve() in [path.resolve() for path in replayed_paths(settings)]:
            raise ConfigurationError(f"{self._path} is being replayed. Archive to another file.")
        keeps_secrets = settings.getbool("ARCHIVE_KEEP_SECRETS")
        try:
            file, cut = await in_thread(LOCAL, self._open_file, keeps_secrets)
        except OSError as error:
            raise ConfigurationError(
                f"Cannot open the archive {self._path}: {error.strerror}. Name another file."
            ) from None
        if cut:
            logger.warning(
                "%s ended inside a record, and is cut back by %s bytes to the last whole one",
                self._path,
                f"{cut:,}",
            )
        if file.length:
            logger.info("Adding to the archive %s", self._path)
        opening = file.opening_record(
            {
                "software": f"{SOFTWARE}/{__version__}",
                "format": "WARC File Format 1.1",
                "conformsTo": _SPECIFICATION,
                "isPartOf": self._crawler.spider.name,
                "robots": "obey" if settings.getbool("ROBOTSTXT_OBEY") else "ignore",
                "credentials": "kept" if keeps_secrets else "left out",
            }
        )
        self._first_length = file.length
        self._added_bytes += len(opening)
        self._queue.appendleft(opening)
        self._file = file

    def _open_file(self, is_private: bool) -> tuple[ArchiveFile, int]:
        file = ArchiveFile(self._path, is_compressed(self._name), is_private)
        try:
            return file, file.cut_back(self._first_length)
        except BaseException:
            file.close()
            raise

    # Writing

    def add(self, records: bytes) -> None:
        if self._error is not None:
            return
        self._queue.append(records)
        self._count += 1
        self._added_bytes += len(records)
        self._held_bytes += len(records)
        self._crawler.stats.inc_value("archive/response_count")
        if self._held_bytes >= WRITE_BYTES:
            self._write_in_thread()
        elif self._timer is None:
            self._timer = self._crawler.clock.callLater(WRITE_SECONDS, self._write_in_thread)

    def _write_in_thread(self) -> None:
        """Until written, they count as responses in hand, so a slow disk slows the crawl."""
        self._stop_timer()
        size = self._held_bytes
        self._held_bytes = 0
        self._crawler.engine.scraper.active_size += size
        in_thread(LOCAL, self._write_queue).addBoth(self._written, size)

    def _written(self, outcome: Failure | None, size: int) -> None:
        self._crawler.engine.scraper.active_size -= size
        self._crawler.slots.nudge()
        if outcome is not None:
            self._break(outcome.value)

    def _stop_timer(self) -> None:
        if self._timer is not None and self._timer.active():
            self._timer.cancel()
        self._timer = None

    def _write_queue(self) -> None:
        with self._writing:
            if self._error is not None:
                raise self._error
            if self._file is None:
                return
            try:
                self._file.write([self._queue.popleft() for _ in range(len(self._queue))])
            except OSError as error:
                self._error = error
                raise

    def _break(self, cause: BaseException | None) -> None:
        if self._has_reported:
            return
        self._has_reported = True
        crawler = self._crawler
        is_full = isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT)
        error = ArchiveError(
            f"Cannot write the archive {self._path}: {'the disk is full' if is_full else cause}. "
            f"The crawl stops. {'Make room' if is_full else 'Correct that'}, and run the same "
            "command again."
        )
        crawler.checkpoints.has_work_left = True
        crawler.failures.record("export", error)
        crawler.engine.close_spider(reason="archive_error")

    # Jobs

    def restore_checkpoint(self, state: dict[str, Any] | None) -> None:
        if state is None:
            return
        if not state:
            logger.warning("The job began without an archive, so %s gets only the rest", self._path)
        elif state["name"] != self._name:
            raise ConfigurationError(
                f"The job writes the archive {state['name']}, and this run names {self._name}. "
                "Give the same name as before, or use another JOBDIR."
            )
        else:
            self._path = Path(state["path"])
            self._first_length = state["length"]

    def checkpoint(self) -> Any:
        is_open = self._file is not None and self._crawler.failures.close_reason != "startup_failed"
        length = self._first_length + self._added_bytes * is_open
        state = {"name": self._name, "path": str(self._path), "length": length}
        return Unsynced(state, self._sync) if is_open else state

    def checkpoint_committed(self) -> None:
        """Nothing waits for that."""

    def _sync(self) -> None:
        self._write_queue()
        if self._file is not None:
            self._file.sync()

    # Closing

    @returns_deferred
    async def _close(self) -> None:
        self._stop_timer()
        file = self._file
        reason = self._crawler.failures.close_reason
        if file is None:
            return
        if reason in (None, "startup_failed") and not self._count:
            file.close()
            return
        try:
            await in_thread(LOCAL, self._finish, file, str(reason))
        except OSError as error:
            self._break(error)
        else:
            logger.info("Stored %s responses in the archive %s", f"{self._count:,}", self._path)

    def _finish(self, file: ArchiveFile, reason: str) -> None:
        try:
            self._write_queue()
            with self._writing:
                self._file = None
                file.write([file.closing_record(reason)])
            file.sync()
        finally:
            file.close()


def _expanded(name: str, spider_name: str) -> Path:
    values = {"name": spider_name, "time": time.strftime("%Y-%m-%dT%H-%M-%S", time.gmtime())}

    def fill(found: re.Match[str]) -> str:
        if found[1] not in values:
            raise ConfigurationError(
                f"The archive's name has {found[0]}. Only %(name)s and %(time)s can stand there."
            )
        return values[found[1]]

    return Path(re.sub(r"%\((\w*)\)s", fill, name)).expanduser()
