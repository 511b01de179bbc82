"""One file of a feed, from its first item until it is stored."""

from __future__ import annotations

import errno
import io
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from minicrawl._async.coroutines import to_deferred
from minicrawl._components.refusals import LeftOut, other_arguments
from minicrawl._log import hide_passwords
from minicrawl.exporters._lines import EncodedItem
from minicrawl.extensions.feedexport import files
from minicrawl.extensions.feedexport.options import FeedConfig
from minicrawl.extensions.feedexport.storages import FileFeedStorage
from minicrawl.extensions.postprocessing import PostProcessingManager

FLUSH_BYTES = 64 * 1024
_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EPIPE, errno.EIO)


class BadItem(Exception):
    """The one item failed, with this exception's cause; the file can go on."""


class _Buffer(io.BytesIO):
    def close(self) -> None:
        """An exporter's TextIOWrapper closes its file, with the last bytes still in it."""


class FeedSlot:
    """The exporter writes to a buffer, so that half an item never reaches the file."""

    start_exporting = LeftOut("The feed starts its exporter. Override the exporter's method.")
    finish_exporting = LeftOut("Connect to the signal feed_slot_closed.")

    @other_arguments("FeedExporter builds the slots. Add an entry to FEEDS.")
    def __init__(self, config: FeedConfig, storage: Any, uri: str, batch_id: int) -> None:
        self.config = config
        self.storage = storage
        self.uri = uri
        self.batch_id = batch_id
        self.uri_template = config.template
        self.feed_options = config.options
        self.format: str = config.options["format"]
        self.store_empty: bool = config.options["store_empty"]
        self.filter = config.filter
        self.spider = config.crawler.spider
        self.itemcount = 0
        self.refused_count = 0  # Items of those that the storage would not take.
        self.exporter: Any = None
        self.location = hide_passwords(uri)  # Where the items are, which a failure changes.
        self._flushed_items = 0
        self._buffer = _Buffer()

    @property
    def is_full(self) -> bool:
        return 0 < self.config.batch_size <= self.itemcount

    @property
    def replaces(self) -> bool:
        """Whether storing it would do away with what is there, and need not happen."""
        return False

    @property
    def place(self) -> Hashable:
        """What no other feed may write to, or None."""
        storage = self.storage
        is_file = isinstance(storage, FileFeedStorage) and not storage.is_device
        return Path(storage.path).resolve() if is_file else None

    @property
    def has_old_file(self) -> bool:
        storage = self.storage
        return isinstance(storage, FileFeedStorage) and files.has_content(Path(storage.path))

    def reject(self, suffix: str = ".rejected") -> str:
        """Have it stored beside its place, and say where."""
        raise NotImplementedError

    def check(self) -> None:
        """Raise whatever would keep this file from being finished. Changes nothing."""

    def open(self) -> None:
        """Get ready for items."""

    def export(self, item: Any) -> bool:
        """Take an item, and say whether it is time to flush."""
        buffer = self._buffer
        mark = buffer.tell()
        try:
            if type(item) is EncodedItem:
                buffer.write(item)
            else:
                self.exporter.export_item(item)
        except Exception as error:
            if isinstance(error, OSError) and error.errno in _WRITE_ERRORS:
                raise
            self._undo(mark)
            raise BadItem from error
        self.itemcount += 1
        return buffer.tell() >= FLUSH_BYTES

    def flush(self) -> None:
        """Hand the buffer to the system. If that fails, its items no longer count."""
        data = self._buffer.getvalue()
        self._buffer.seek(0)
        self._buffer.truncate()
        try:
            if data:
                self._write(data)
        except OSError:
            self.itemcount = self._flushed_items
            raise
        self._flushed_items = self.itemcount

    async def finish(self) -> None:
        """Complete the file and store it."""
        raise NotImplementedError

    def abandon(self) -> None:
        """Let go of the file without storing it."""
        raise NotImplementedError

    def _write(self, data: bytes) -> None:
        raise NotImplementedError

    def _undo(self, mark: int) -> None:
        # A CSV header is written with the first item, and must outlive that item's failure.
        if not hasattr(self.exporter, "csv_writer"):
            self._buffer.seek(mark)
            self._buffer.truncate()


class StreamSlot(FeedSlot):
    """Writes straight to the storage: standard output, a pipe, or a file in a user's own format.

    Such an exporter gets the real file, since it may seek in it or open it again by name.
    """

    def __init__(self, *args: Any, is_buffered: bool) -> None:
        super().__init__(*args)
        self.file: IO[bytes] | None = None
        self._sink: Any = None
        self._is_buffered = is_buffered

    @property
    def replaces(self) -> bool:
        storage = self.storage
        is_file = isinstance(storage, FileFeedStorage) and not storage.is_device
        return is_file and storage.write_mode == "wb"

    def reject(self, suffix: str = ".rejected") -> str:
        self.location = self.storage.turn_aside(self.file, suffix)
        return self.location

    def check(self) -> None:
        if isinstance(self.storage, FileFeedStorage):
            files.check_writable(Path(self.storage.path))

    def open(self) -> None:
        if self._is_buffered:
            self.exporter = self.config.build_exporter(self._buffer)

    def export(self, item: Any) -> bool:
        if self.file is None:
            self._start()
        return super().export(item)

    def flush(self) -> None:
        super().flush()
        if self.file is not None and not self.file.closed:
            self.file.flush()

    async def finish(self) -> None:
        if self.file is None:
            self._start()
        self.exporter.finish_exporting()
        self.flush()
        if self._sink is not self.file:
            self._sink.close()
        await to_deferred(self.storage.store(self.file))

    def abandon(self) -> None:
        if self.file is not None and isinstance(self.storage, FileFeedStorage):
            self.location = str(self.file.name)
            with suppress(OSError):
                self.file.close()

    def _start(self) -> None:
        """Left until it is needed, so that a crawl that cannot start touches nothing."""
        file = self._sink = self.storage.open(self.spider)
        if self.config.plugins:
            self._sink = PostProcessingManager(self.config.plugins, file, self.feed_options)
        if not self._is_buffered:
            self.exporter = self.config.build_exporter(self._sink)
        self.exporter.start_exporting()
        self.file = file

    def _write(self, data: bytes) -> None:
        self._sink.write(data)
        self._sink.flush()
