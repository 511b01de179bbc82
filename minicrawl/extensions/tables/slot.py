"""A table as one of a crawl's feeds."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from twisted.internet.defer import Deferred

from minicrawl.extensions.checks._rules import has_rules
from minicrawl.extensions.feedexport.rows import Fail, Refuse, RowSlot
from minicrawl.extensions.feedexport.storages import RowStorage
from minicrawl.extensions.feedexport.working import CannotResume
from minicrawl.extensions.tables.address import Address, BadAddress, parse_address
from minicrawl.extensions.tables.database import Busy, TableError, Unavailable
from minicrawl.extensions.tables.folders import SpoolFolder
from minicrawl.extensions.tables.loader import Loader, Progress
from minicrawl.extensions.tables.sender import Sender, block_until
from minicrawl.extensions.tables.spool import FORMAT_VERSION, RowExporter, copy_as_json_lines

MAX_SENT_BYTES = 16 * 1024 * 1024  # Without a job, a spool of so much that is loaded begins anew.

# The ends of a crawl that nobody has asked for as a limit.
_MISHAPS = (
    *("shutdown", "feed_error", "job_error", "worker_error", "scheduler_error", "proxies_dead"),
    *("memusage_exceeded", "closespider_errorcount"),
)
_BY_EXPORT = "set JOB_KEEP_ITEMS, and at the end run: minicrawl job URL --export ADDRESS"


class TableSlot(RowSlot):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._settings = self.config.crawler.settings
        try:
            self._address: Address = parse_address(self.uri)
            self._database = self._address.build_database()
        except BadAddress as error:
            raise self.config.error(str(error)) from None
        overwrite = bool(self.feed_options.get("overwrite"))
        # A job goes on as it began.
        self._saved: dict[str, Any] = (self.state or {}).get("table") or {
            "format": FORMAT_VERSION,
            "writer": uuid4().hex,
            "overwrite": overwrite,
            "replaces": overwrite or bool(self._address.key and has_rules(self._settings)),
            "fixed": None,
            "progress": [0, 0],
            "refused_count": 0,
        }
        self.refused_count = self._saved["refused_count"]
        self._name = self.location
        self._sender: Sender | None = None
        self._length_at_checkpoint = 0
        self._rejected_copy: Path | None = None
        if self.job_file is not None:
            self.path = self._note(".items")

    @property
    def replaces(self) -> bool:
        return bool(self._saved["replaces"])

    @property
    def place(self) -> Hashable:
        return self._address.identity

    @property
    def is_cut_short(self) -> bool:
        crawler = self.config.crawler
        reason = crawler.failures.close_reason
        return reason in _MISHAPS if self.job_file is None else reason != "finished"

    # Opening

    def check(self) -> None:
        if self._saved["format"] != FORMAT_VERSION:
            raise CannotResume("a newer minicrawl has written its rows")
        if self.state is not None:
            self._check_recorded_bytes()
        if self._settings["JOB_STORE_URL"]:
            self._check_for_redis()

    def _check_for_redis(self) -> None:
        """Such a job keeps no spool, so a kill would repeat rows, or lose those that wait."""
        if self._saved["overwrite"]:
            problem = f"each machine would replace. Use -o with a key, or {_BY_EXPORT}"
        elif not self._address.key:
            problem = f"would get rows twice after a kill. Add &key=FIELD, or {_BY_EXPORT}"
        elif self.replaces:
            problem = f"cannot wait for the verdict of the checks. Leave it out, {_BY_EXPORT}"
        else:
            return
        raise self.config.error(f"is a table, which with a job on Redis {problem}")

    def _create(self) -> Path:
        if self.job_file is None:
            self._folder = SpoolFolder(self._settings["FEED_TEMPDIR"])
            self.path = self._folder.spool
        elif self.state is None:
            self._note(".refused").unlink(missing_ok=True)
        return self.path

    async def connect(self, refuse: Refuse, fail: Fail) -> None:
        def count_and_refuse(item: Any, error: BaseException, url: str | None) -> None:
            self.refused_count += 1
            refuse(item, error, url)

        saved = self._saved
        key = self._address.key
        may_repeat = self.job_file is not None or self._database.may_lose_replies
        writer = saved["writer"] if may_repeat and not (key or self.replaces) else None
        loader = self._loader = Loader(self._database, key, self.path, writer)
        sender = Sender(self.config.crawler, self._name, loader, count_and_refuse, fail)
        sender.progress = Progress(*saved["progress"])
        self._sender = sender
        try:
            saved["fixed"] = await sender.retrying(
                loader.prepare, saved["fixed"], saved["overwrite"], after=Busy
            )
            if self.state is not None and not self.replaces:
                progress = await sender.retrying(loader.resume, sender.progress, self.length)
                await sender.advance(progress)
        except (TableError, Unavailable, OSError, ValueError) as error:
            raise self.config.error(f"cannot be written: {error}") from None

    # Writing

    def export(self, item: Any) -> bool:
        self.exporter.url = self.url
        return super().export(item)

    def flush(self) -> None:
        super().flush()
        if self.job_file is None:
            self._offer(self.length)

    def _write(self, data: bytes) -> None:
        if self.job_file is None and self._sender is not None and self._file is not None:
            is_long = self.length - self._loader.dropped > MAX_SENT_BYTES
            if is_long and self._sender.has_sent(self.length):
                self._file.truncate(0)
                self._loader.dropped = self.length
        super()._write(data)

    def _offer(self, length: int) -> None:
        if self._sender is not None and not self.replaces:
            self._sender.offer(length)

    def wait_for_room(self) -> Deferred[None] | None:
        sender = self._sender
        return sender.room() if sender is not None and sender.is_behind else None

    # Jobs

    def record(self) -> dict[str, Any]:
        table = {**self._saved, "refused_count": self.refused_count}
        if self._sender is not None:
            table["progress"] = list(self._sender.progress)
        return {**super().record(), "table": table}

    def checkpoint_taken(self) -> None:
        self._length_at_checkpoint = self.length

    def checkpoint_committed(self) -> None:
        self._offer(self._length_at_checkpoint)

    def delivery(self) -> Callable[[], None] | None:
        if self._sender is None or self._sender.progress.loaded >= self.length:
            return None
        return partial(block_until, self._sender.arrival())

    # Finishing

    def reject(self, suffix: str = ".rejected") -> str:
        self._rejected_copy = self.path.with_suffix(f"{suffix}.jsonl")
        self.location = str(self._rejected_copy)
        return self.location

    async def finish(self) -> None:
        sender = self._sender
        assert sender is not None
        self.flush()
        self.close_file()
        if self._rejected_copy is not None:
            await sender.in_thread(self._copy_the_rest, self._rejected_copy)
        elif self.replaces:
            await self._replace(sender)
        else:
            self._offer(self.length)
            await sender.drain()
        if self.job_file is None:
            await sender.in_thread(self._loader.discard_receipt)
            await sender.in_thread(self._folder.remove)
        await sender.in_thread(self._loader.close)
        sender.close()

    async def _replace(self, sender: Sender) -> None:
        overwrite = self._saved["overwrite"]
        try:
            progress = await sender.retrying(self._loader.load_all, self.length, overwrite)
        except Exception:
            if self.job_file is None:
                await sender.in_thread(self._keep_the_rest)
            raise
        await sender.advance(progress)

    def abandon(self) -> None:
        self.close_file()
        if self._sender is not None:
            self._sender.close()
        if self._file is None:
            return
        loaded = 0 if self._sender is None else self._sender.progress.loaded
        if self.job_file is not None:
            if loaded < self.length:
                self.location = f"the job, {'some of them ' * bool(loaded)}waiting for {self._name}"
            return
        if loaded >= self.length:
            self._folder.remove()
        elif not self.replaces:
            self._keep_the_rest()  # No more than the backlog.
        elif self.path.exists():  # The disk is full, and has no room for a copy.
            self.location = str(self._folder.keep())

    def _keep_the_rest(self) -> None:
        assert self._sender is not None
        kept = self.path.with_suffix(".jsonl")
        try:
            self._copy_the_rest(kept)
        except OSError:
            kept.unlink(missing_ok=True)
            kept = self._folder.keep()
        else:
            self._folder.remove()
        self.location = f"{self._name} and {kept}" if self._sender.progress.loaded else str(kept)

    def _copy_the_rest(self, target: Path) -> None:
        assert self._sender is not None
        dropped = self._loader.dropped
        start = self._sender.progress.loaded - dropped
        copy_as_json_lines(self.path, start, self.length - dropped, target)


class TableStorage(RowStorage):
    """For ``sqlite:`` and ``postgresql:`` feeds."""

    exporter_class = RowExporter
    slot_class = TableSlot

    def __init__(self, uri: str) -> None:
        """The slot reads the address, and keeps its password."""
