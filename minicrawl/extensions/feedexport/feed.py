"""One entry of ``FEEDS`` while a crawl runs: its batches, and the kind of slot each gets."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from minicrawl.exporters import CsvItemExporter, JsonLinesItemExporter
from minicrawl.exporters.spooled import SpooledExporter
from minicrawl.extensions.checks._rules import has_rules
from minicrawl.extensions.feedexport import appending, files
from minicrawl.extensions.feedexport.merging import CannotAppend
from minicrawl.extensions.feedexport.options import FeedConfig, timestamp
from minicrawl.extensions.feedexport.slot import FeedSlot, StreamSlot
from minicrawl.extensions.feedexport.staged import MERGERS, StagedSlot
from minicrawl.extensions.feedexport.storages import FileFeedStorage, StdoutFeedStorage
from minicrawl.extensions.feedexport.working import CannotResume, InPlaceSlot, WorkingSlot

START_ANEW = "or delete the job's directory to start anew"

# Whether a name has a parameter that may differ from run to run.
_may_vary = re.compile(r"%\((?!name\)|batch_id\))").search


class Feed:
    def __init__(self, config: FeedConfig) -> None:
        self.config = config
        self.accepts = config.filter.accepts
        self.current: FeedSlot | None = None
        self.slots: dict[FeedSlot, dict[str, Any]] = {}  # Not stored yet, with URI parameters.
        self.stored_items = 0
        self.location = config.name
        self.is_broken = False
        self.is_checked = has_rules(config.crawler.settings)
        self._time = timestamp("seconds")
        self._batches = 0
        self._job_folder: Path | None = None
        self._signature = config.signature()
        self._recorded: list[dict[str, Any]] | None = None

    def join_job(self, folder: Path, state: dict[str, Any] | None) -> None:
        self._job_folder = folder
        if not self._is_resumable():
            raise self.config.error(
                "cannot be part of a job: its exporter writes a header or a footer, and does not "
                "say how to continue a file. Give it resume_exporting(), or crawl without JOBDIR"
            )
        if state is None:
            return
        for option, before in state["options"].items():
            if before != self._signature[option]:
                raise self.config.error(
                    f"had {option}={before} when the job began, and now has "
                    f"{self._signature[option]}. Change it back, {START_ANEW}"
                )
        self._time, self._batches = state["time"], state["batches"]
        self.stored_items, self._recorded = state["stored_items"], state["slots"]

    def check(self) -> None:
        """Build the first slots and refuse what will not work, without changing any file."""
        with self._refusing():
            for state in self._recorded or ():
                slot = self._build(state["batch_id"], state["parameters"], state)
                if isinstance(slot, StagedSlot) and slot.was_stored:
                    self.mark_stored(slot)
                elif not slot.is_full:
                    self.current = slot
            if self._recorded is None:
                self.current = self._next_batch()
            for slot in self.slots:
                slot.check()
                if self._recorded is None:
                    self._check_appending(slot)

    def _check_appending(self, slot: FeedSlot) -> None:
        """The formats that have a merger are checked by it, but only in a plain local file."""
        config = self.config
        is_unasked = slot.replaces and "overwrite" not in config.options
        if is_unasked and config.is_a(SpooledExporter) and not _may_vary(config.template):
            raise CannotAppend(
                f"{type(slot.storage).__name__} would replace it, unless %(time)s is in its name"
            )
        if slot.replaces or config.takes_rows or _is_stream(slot.storage):
            return
        is_elsewhere = not isinstance(slot.storage, FileFeedStorage)
        if not config.is_a(*MERGERS):
            if slot.has_old_file or (is_elsewhere and config.can_append is False):
                appending.check_can_append(config)
        elif config.is_a(SpooledExporter):
            is_own = not _behaves_as(slot.storage, FileFeedStorage)
            if is_elsewhere or (is_own and slot.has_old_file):
                raise CannotAppend(f"{type(slot.storage).__name__} can only add bytes to it")

    def open(self) -> None:
        with self._refusing():
            for slot in self.slots:
                slot.open()

    def start_batch(self) -> FeedSlot:
        self.current = self._next_batch()
        self.current.open()
        return self.current

    def awaits_verdict(self, slot: FeedSlot) -> bool:
        """A full batch must not take an old one's place before the run is known to be good."""
        return self.is_checked and slot.replaces

    def mark_stored(self, slot: FeedSlot) -> None:
        del self.slots[slot]
        self.stored_items += slot.itemcount - slot.refused_count

    def record(self) -> dict[str, Any]:
        return {
            "options": self._signature,
            "time": self._time,
            "batches": self._batches,
            "stored_items": self.stored_items,
            "slots": [
                {"batch_id": slot.batch_id, "parameters": parameters}
                | (slot.record() if isinstance(slot, WorkingSlot) else {})
                for slot, parameters in self.slots.items()
            ],
        }

    def destinations(self) -> list[tuple[str, int]]:
        waiting = [(slot.location, slot.itemcount) for slot in self.slots]
        return [(self.location, self.stored_items)] * (
            self.stored_items > 0 or not waiting
        ) + waiting

    def _next_batch(self) -> FeedSlot:
        self._batches += 1
        return self._build(self._batches, self.config.parameters(self._time, self._batches), None)

    def _build(self, batch_id: int, parameters: dict[str, Any], state: Any) -> FeedSlot:
        uri = self.config.expand(parameters)
        slot = self._choose_slot(self.config.build_storage(uri), uri, batch_id, state)
        self.slots[slot] = parameters
        if not self.config.batch_size:
            self.location = slot.location
        return slot

    def _choose_slot(self, storage: Any, uri: str, batch_id: int, state: Any) -> FeedSlot:
        config, options, common = self.config, self.config.options, (storage, uri, batch_id)
        is_file = _behaves_as(storage, FileFeedStorage)
        is_known = config.is_a(*MERGERS)
        if _is_stream(storage) and config.is_a(SpooledExporter):
            is_file = False
        elif isinstance(storage, StdoutFeedStorage) or (is_file and storage.is_device):
            # Nothing can be taken back from a stream, so a header must wait for the last column.
            if config.is_a(CsvItemExporter) and not options["fields"] and not self._job_folder:
                return StagedSlot(config, *common, target=None, job_file=None, state=None)
            return StreamSlot(config, *common, is_buffered=is_known)
        if is_file and not is_known and self._job_folder is None:
            is_appending = not options.get("overwrite") and files.has_content(Path(storage.path))
            if is_appending and (appending.is_in_doubt(config) or config.can_append is False):
                return appending.GuardedSlot(config, *common)
            return StreamSlot(config, *common, is_buffered=False)
        job_file = None
        if self._job_folder is not None:
            name = hashlib.sha256(config.name.encode(errors="replace")).hexdigest()[:12]
            job_file = self._job_folder / f"{name}-{batch_id}"
        if config.takes_rows:
            row_slot: FeedSlot = storage.slot_class(config, *common, job_file=job_file, state=state)
            return row_slot
        target = Path(storage.path).resolve() if is_file else None
        if target is not None and (state["in_place"] if state else self._fits_in_place(target)):
            return InPlaceSlot(config, *common, job_file=job_file, state=state)
        return StagedSlot(config, *common, target=target, job_file=job_file, state=state)

    def _fits_in_place(self, target: Path) -> bool:
        config = self.config
        return (
            config.is_a(JsonLinesItemExporter)
            and not (config.plugins or config.batch_size)
            and "\n".encode(config.encoding or "utf-8") == b"\n"
            and not (
                config.options.get("overwrite") and (self.is_checked or files.has_content(target))
            )
        )

    def _is_resumable(self) -> bool:
        """Any other exporter may hold items in memory, where a checkpoint cannot see them."""
        defines = self.config.exporter_defines
        has_frame = defines("start_exporting") or defines("finish_exporting")
        return defines("resume_exporting") or not has_frame

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except CannotAppend as error:
            raise self.config.error(
                f"cannot be appended to: {error}. Correct the file, choose another name, "
                "or overwrite it with -O"
            ) from error
        except CannotResume as error:
            raise self.config.error(
                f"cannot be continued: {error}. Put the file back as it was, {START_ANEW}"
            ) from error
        except OSError as error:
            raise self.config.error(
                f"cannot be written: {error}. Choose another path, or correct this one"
            ) from error


def _is_stream(storage: Any) -> bool:
    is_device = isinstance(storage, FileFeedStorage) and storage.is_device
    return is_device or isinstance(storage, StdoutFeedStorage)


def _behaves_as(storage: Any, cls: Any) -> bool:
    """A subclass with an ``open`` or ``store`` of its own must have them called."""
    return all(
        getattr(type(storage), name, None) is getattr(cls, name) for name in ("open", "store")
    )
