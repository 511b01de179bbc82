"""Adding to a file whose format only a user's exporter knows.

The bytes of two runs can follow one another if the exporter writes each item as it comes. One that
writes in ``finish_exporting`` has a footer, or makes the whole file then. Its class can say which
it is, by ``can_append``. If it does not, it is watched: before the crawl, in a rehearsal without
items, and then while it writes to a copy of the old file.
"""

from __future__ import annotations

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from twisted.internet.threads import deferToThread

from minicrawl._async.disk import sync
from minicrawl.extensions.feedexport import files
from minicrawl.extensions.feedexport.merging import CannotAppend
from minicrawl.extensions.feedexport.options import FeedConfig
from minicrawl.extensions.feedexport.slot import StreamSlot
from minicrawl.extensions.postprocessing import PostProcessingManager


def is_in_doubt(config: FeedConfig) -> bool:
    return config.can_append is None and config.exporter_defines("finish_exporting")


def check_can_append(config: FeedConfig) -> None:
    check_after_finishing(config, is_in_doubt(config) and _writes_at_the_end(config))


def check_after_finishing(config: FeedConfig, has_footer: bool) -> None:
    if config.can_append is False or (has_footer and is_in_doubt(config)):
        raise _whole_file_error(config)


def _whole_file_error(config: FeedConfig) -> CannotAppend:
    name = config.exporter_class.__name__
    if config.can_append is False:
        return CannotAppend(f"{name} says that it cannot append")
    return CannotAppend(
        f"{name} writes a footer or a whole file, so a second run could ruin the first "
        "(if it would not, give the class can_append = True)"
    )


def _writes_at_the_end(config: FeedConfig) -> bool:
    with tempfile.TemporaryDirectory(dir=config.crawler.settings["FEED_TEMPDIR"]) as folder:
        path = Path(folder, f"rehearsal.{config.options['format']}")
        # An exporter may well fail without items, and that tells nothing.
        with suppress(Exception), path.open("ab") as file:
            exporter = config.build_exporter(file)
            exporter.start_exporting()
            return _finish(exporter, file, path)
    return False


def _finish(exporter: Any, file: IO[bytes], path: Path) -> bool:
    """Whether that has changed the size of the file."""
    if not file.closed:
        file.flush()
    size = path.stat().st_size
    exporter.finish_exporting()
    file.close()
    return path.stat().st_size != size


class GuardedSlot(StreamSlot):
    """The exporter adds to ``NAME.part``, which is a copy, since it may look at what is there.

    The old file gets the new bytes at the end, if the exporter has done nothing but add items.
    """

    def __init__(self, *args: Any) -> None:
        super().__init__(*args, is_buffered=False)
        self._target = Path(self.storage.path).resolve()
        self._copy: Path | None = None
        self._old_length = 0
        self._old_digest = ""

    def open(self) -> None:
        spare_folder = self.config.crawler.settings["FEED_TEMPDIR"]
        self._copy = files.reserve_beside(self._target, spare_folder)
        if not self.config.plugins:
            shutil.copyfile(self._target, self._copy)
        self._old_length = self._copy.stat().st_size
        self._old_digest = files.digest(self._copy)

    async def finish(self) -> None:
        if self.file is None:
            self._start()
        assert self.file is not None and self._copy is not None
        has_footer = _finish(self.exporter, self.file, self._copy)
        await deferToThread(self._add_to_target, self._copy, has_footer)

    def abandon(self) -> None:
        super().abandon()
        if self._copy is not None and not self.itemcount:
            self._copy.unlink(missing_ok=True)

    def _start(self) -> None:
        assert self._copy is not None
        file = self._sink = self._copy.open("ab")
        self.exporter = self.config.build_exporter(file)
        self.exporter.start_exporting()
        self.file = file

    # These run in a thread.

    def _add_to_target(self, copy: Path, has_footer: bool) -> None:
        if files.digest(copy, self._old_length) != self._old_digest:
            raise _whole_file_error(self.config)
        if (
            has_footer or self.config.can_append is False
        ):  # What it wrote is a file of its own, and is left as one.
            alone = files.reserve_beside(copy)
            self._append_new_bytes(copy, alone)
            files.move_into_place(alone, copy)
            raise _whole_file_error(self.config)
        self._append_new_bytes(copy, self._target)
        copy.unlink()

    def _append_new_bytes(self, copy: Path, path: Path) -> None:
        length = path.stat().st_size
        try:
            with (
                copy.open("rb") as new,
                path.open("ab") as out,
                PostProcessingManager(self.config.plugins, out, self.feed_options) as sink,
            ):
                new.seek(self._old_length)
                writer: Any = sink
                shutil.copyfileobj(new, writer)
        except OSError:
            os.truncate(path, length)
            raise
        sync(path)
