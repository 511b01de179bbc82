"""The slot whose finished file is derived from its working file, as often as a job needs it."""

from __future__ import annotations

import io
import logging
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from twisted.internet.threads import deferToThread

from minicrawl import exporters
from minicrawl._async.coroutines import to_deferred
from minicrawl._async.disk import sync
from minicrawl.exporters.spooled import SpooledExporter
from minicrawl.extensions.feedexport import appending, files, merging
from minicrawl.extensions.feedexport.csvmerging import CsvMerger
from minicrawl.extensions.feedexport.merging import CannotAppend
from minicrawl.extensions.feedexport.storages import (
    BlockingFeedStorage,
    FileFeedStorage,
    StdoutFeedStorage,
)
from minicrawl.extensions.feedexport.working import CannotResume, WorkingSlot
from minicrawl.extensions.feedexport.xmlmerging import XmlMerger
from minicrawl.extensions.postprocessing import PostProcessingManager

logger = logging.getLogger(__name__)

MERGERS: dict[type, type[merging.Merger]] = {
    exporters.JsonLinesItemExporter: merging.JsonLinesMerger,
    exporters.JsonItemExporter: merging.JsonMerger,
    exporters.XmlItemExporter: XmlMerger,
    exporters.CsvItemExporter: CsvMerger,
    SpooledExporter: merging.SpoolMerger,
}

# Crawlers in one process often append to the same file.
_publishing = threading.Lock()


class StagedSlot(WorkingSlot):
    """``target`` is the local file to write, or None to hand the result to the storage."""

    def __init__(self, *args: Any, target: Path | None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.target = target
        self._finished_copy: Path | None = None  # of a feed that could not be put in its place
        self._has_footer = False
        self.overwrite = bool((self.state or self.feed_options).get("overwrite"))
        if self.job_file is not None:
            self.path = self._note(".items")

    @property
    def was_stored(self) -> bool:
        """Whether an earlier run of the job stored this batch for good."""
        return self.state is not None and self.is_full and not self.path.exists()

    @property
    def replaces(self) -> bool:
        if self.target is not None:
            return self.overwrite
        storage = self.storage
        if isinstance(storage, FileFeedStorage):
            return self.overwrite and not storage.is_device
        is_stream = isinstance(storage, StdoutFeedStorage)
        return not is_stream and bool(self.feed_options.get("overwrite", True))

    def reject(self, suffix: str = ".rejected") -> str:
        if isinstance(self.storage, FileFeedStorage):
            self.target = Path(f"{self.storage.path}{suffix}").absolute()
        else:  # Not beside it, as a storage may make anything of a name.
            folder = self.config.crawler.settings["FEED_TEMPDIR"] or self.path.parent
            self.target = Path(folder, f"{self.path.name}{suffix}")
        self.overwrite = True
        self.location = str(self.target)
        return self.location

    def record(self) -> dict[str, Any]:
        return {**super().record(), "overwrite": self.overwrite}

    def check(self) -> None:
        if self.state is not None:
            self._check_recorded_bytes()
        if self.target is None:
            return
        files.check_writable(self.target)
        if self.overwrite:
            return
        if self.state is not None and self._note(".old").exists():
            self._check_target_is_ours(self.target)
        else:
            with self._read_back(self.target) as old:
                self._merger().check(old)

    async def finish(self) -> None:
        self.location, uri = str(self.path), self.location
        mark = self._buffer.tell()
        self.exporter.finish_exporting()
        self._has_footer = self._buffer.tell() != mark
        self.flush()
        self.close_file()
        if self.target is None:
            await self._hand_to_storage()
        else:
            await deferToThread(self._publish, self.target)
        self.location = uri
        if self.job_file is None:
            await deferToThread(self.path.unlink, missing_ok=True)
        elif self.is_full:
            await deferToThread(self._remove_job_files)

    def abandon(self) -> None:
        self.close_file()
        if self._file is None:
            return
        if self._finished_copy is not None:
            self.location = str(self._finished_copy)
        elif self.itemcount:
            self.location = str(self.path)
        elif self.job_file is None:
            self.path.unlink(missing_ok=True)

    def _create(self) -> Path:
        if self.target is not None:
            self.target.parent.mkdir(parents=True, exist_ok=True)
        if self.job_file is not None:
            return self.path
        folder = self.config.crawler.settings["FEED_TEMPDIR"]
        if self.target is None:
            with tempfile.NamedTemporaryFile(prefix="feed-", dir=folder, delete=False) as file:
                self.path = Path(file.name)
            return self.path
        self.path = files.reserve_beside(self.target, folder)
        if not self.path.name.endswith(f"{self.target.name}.part"):
            logger.warning(
                "%s.part holds the items of a crawl that was killed, or is still running. "
                "It is left alone.",
                self.target,
            )
        return self.path

    def _merger(self) -> merging.Merger:
        found = (merger for cls, merger in MERGERS.items() if isinstance(self.exporter, cls))
        return next(found, merging.Merger)(self.exporter)

    async def _hand_to_storage(self) -> None:
        file = self.storage.open(self.spider)
        await deferToThread(self._compose, None, _KeptOpen(file))
        try:
            await to_deferred(self.storage.store(file))
        except Exception:
            if self.job_file is None:
                await deferToThread(self._keep_finished)
            raise
        finally:
            if isinstance(self.storage, BlockingFeedStorage):
                file.close()

    # These run in a thread.

    def _keep_finished(self) -> None:
        """Leave the very file that should have been stored, ready to be sent by hand."""
        finished = files.reserve_beside(self.path)
        with finished.open("wb") as out:
            self._compose(None, out)
        files.move_into_place(finished, self.path)

    def _publish(self, target: Path) -> None:
        with _publishing:
            old = None if self.overwrite else self._old_content(target)
            is_finished = not (old or self.config.plugins or self._merger().needs_rewrite)
            if self.job_file is None and is_finished:
                self._move_into_place(self.path, target)
                return
            draft = self._create_draft(target)
            try:
                with draft.open("wb") as out:
                    self._compose(old, out)
                if self.job_file is not None and not self.overwrite:
                    with self._note(".stored").open("a") as receipts:
                        receipts.write(f"\n{files.digest(draft)}")
                    sync(self._note(".stored"))
                    sync(self.job_file.parent)
            except BaseException:
                draft.unlink(missing_ok=True)
                raise
            self._move_into_place(draft, target)
            if self.job_file is not None:
                self._note(".draft").unlink(missing_ok=True)

    def _drafts(self, target: Path) -> tuple[Path, Path]:
        """A job's names are fixed, so that a kill while finishing leaves no litter behind."""
        mark = self.job_file.name if self.job_file else self.path.name
        spare = self._note(".draft") if self.job_file else self.path.with_name(f".{mark}.new")
        return target.with_name(f".{mark}.new"), spare

    def _create_draft(self, target: Path) -> Path:
        beside, spare = self._drafts(target)
        try:
            beside.touch()
        except OSError:  # The file may be all that can be written in its folder.
            spare.touch(0o600)
            return spare
        return beside

    def _move_into_place(self, draft: Path, target: Path) -> None:
        try:
            files.move_into_place(draft, target)
        except OSError:
            # The draft is the whole feed, old items too, and the target may be half overwritten.
            self._finished_copy = draft if draft.exists() else target
            kept = self.path if self.job_file is None else self._note(".draft")
            with suppress(OSError):
                self._finished_copy = draft.replace(kept)
            raise

    def _old_content(self, target: Path) -> Path | None:
        """What to append to. A job keeps a copy, since its own items will soon be in the target."""
        old = target
        if self.job_file is not None:
            old, draft = self._note(".old"), self._note(".new")
            if old.exists():
                self._check_target_is_ours(target)
            else:
                draft.write_bytes(b"")
                if target.exists():
                    shutil.copyfile(target, draft)
                files.move_into_place(draft, old)
        return old if files.has_content(old) else None

    def _check_target_is_ours(self, target: Path) -> None:
        if files.has_content(target):
            stored = self._note(".stored")
            known = stored.read_text().split() if stored.exists() else []
            if files.digest(target) in (*known, files.digest(self._note(".old"))):
                return
            # A file that cannot be replaced is overwritten, and that may have been cut short.
            drafts = [each for each in self._drafts(target) if each.exists()]
            if not any(files.is_start_of(target, each) for each in drafts):
                raise CannotResume(f"{target} has been changed since the job wrote it")

    def _compose(self, old_path: Path | None, out: Any) -> None:
        merger = self._merger()
        if old_path and type(merger) is merging.Merger:
            appending.check_after_finishing(self.config, self._has_footer)
        with (
            self._read_back(old_path) as old,
            self.path.open("rb") as new,
            PostProcessingManager(self.config.plugins, out, self.feed_options) as sink,
        ):
            writer: Any = sink
            if old_path or merger.needs_rewrite:
                merger.merge(old, new, writer)
            else:
                shutil.copyfileobj(new, writer)

    @contextmanager
    def _read_back(self, path: Path | None) -> Iterator[IO[bytes]]:
        """An earlier feed as its exporter wrote it, with the post-processing undone."""
        if path is None or not files.has_content(path):
            yield io.BytesIO()
            return
        with ExitStack() as stack:
            file: IO[bytes] = stack.enter_context(path.open("rb"))
            for plugin in reversed(self.config.plugins):
                if not hasattr(plugin, "read_back"):
                    raise CannotAppend(f"{plugin.__name__} cannot read back what it wrote")
                file = stack.enter_context(plugin.read_back(file))
            try:
                while self.config.plugins and file.read(files.CHUNK):
                    pass
            except Exception as error:  # Each compression library has errors of its own.
                raise CannotAppend(f"it cannot be decompressed ({error})") from error
            file.seek(0)
            yield file


class _KeptOpen(io.RawIOBase):
    """A plug-in may close the file that it writes to, but the storage has yet to read it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._target = file

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._target.write(data)
        return len(data)

    def flush(self) -> None:
        if not getattr(self._target, "closed", True):
            self._target.flush()
