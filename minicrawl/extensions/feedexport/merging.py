"""Joins the file that was there before a crawl and the crawl's own items into one valid file."""

from __future__ import annotations

import io
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from minicrawl.exporters._arrays import JsonArray
from minicrawl.exporters.base import TextWriter
from minicrawl.extensions.feedexport.files import CHUNK

BOM = "\ufeff"


class CannotAppend(ValueError):
    """The message says what is wrong with the old file."""


class Merger:
    """For formats whose files can simply follow one another."""

    needs_rewrite = False  # Whether the new items are unfinished even with no old file.

    def __init__(self, exporter: Any) -> None:
        self.exporter = exporter
        self.encoding: str = getattr(exporter, "encoding", None) or "utf-8"

    def check(self, old: IO[bytes]) -> None:
        """Raise CannotAppend unless ``merge`` will succeed."""

    def merge(self, old: IO[bytes], new: IO[bytes], out: IO[bytes]) -> None:
        shutil.copyfileobj(old, out)
        shutil.copyfileobj(new, out)

    @contextmanager
    def _text(self, file: IO[bytes]) -> Iterator[IO[str]]:
        file.seek(0)
        text = io.TextIOWrapper(file, self.encoding, newline="")
        try:
            yield text
        except UnicodeError as error:
            raise CannotAppend(
                f"it is not {self.encoding} text ({error}); convert it, or set the feed's encoding"
            ) from error
        finally:
            if not file.closed:  # A half-read generator gets here after its file has gone.
                text.detach()

    def _writer(self, out: IO[bytes]) -> TextWriter:
        return TextWriter(out, self.encoding, "strict")


class JsonLinesMerger(Merger):
    def check(self, old: IO[bytes]) -> None:
        """Parsing each line of a huge file would hold up the crawl; its ends tell enough."""
        with self._text(old) as text:
            lines = (each for each in enumerate(text, 1) if each[1].lstrip(BOM).strip())
            first = last = next(lines, (1, "{}"))
            for last in lines:  # noqa: B007
                pass
        if first[1].endswith("\r"):
            raise CannotAppend("its lines end in a carriage return, not a line feed")
        for number, line in (first, last):
            try:
                is_object = isinstance(json.loads(line.lstrip(BOM)), dict)
            except ValueError:
                is_object = False
            if not is_object:
                raise CannotAppend(f"line {number} is not a whole JSON object")

    def merge(self, old: IO[bytes], new: IO[bytes], out: IO[bytes]) -> None:
        self.check(old)
        writer = self._writer(out)
        for file in (old, new):
            with self._text(file) as text:
                for line in text:
                    writer.write(line if line.endswith("\n") or line == BOM else line + "\n")


class JsonMerger(Merger):
    def check(self, old: IO[bytes]) -> None:
        self._measure(old)

    def merge(self, old: IO[bytes], new: IO[bytes], out: IO[bytes]) -> None:
        length, has_items = self._measure(old)
        writer = self._writer(out)
        with self._text(old) as text:
            for start in range(0, length, CHUNK):
                writer.write(text.read(min(CHUNK, length - start)))
        with self._text(new) as text:
            if length and text.read(1) != "[":
                raise CannotAppend("the exporter does not write a JSON array")
            if has_items and not self.exporter.first_item:
                writer.write(",")
            while chunk := text.read(CHUNK):
                writer.write(chunk)

    def _measure(self, old: IO[bytes]) -> tuple[int, bool]:
        """The length of the old array without its closing bracket, and whether it has items."""
        with self._text(old) as text:
            array = JsonArray(text)
            try:
                count = sum(1 for _ in array)
            except UnicodeError:
                raise
            except ValueError as error:
                raise CannotAppend(str(error)) from error
        return array.open_length, count > 0


class SpoolMerger(Merger):
    """The new items are JSON Lines, and the exporter makes a whole file of the old and the new."""

    needs_rewrite = True

    def check(self, old: IO[bytes]) -> None:
        try:
            if old.read(1):
                self.exporter.check_old_file(old)
        except Exception as error:  # Each library has errors of its own.
            raise CannotAppend(str(error)) from error

    def merge(self, old: IO[bytes], new: IO[bytes], out: IO[bytes]) -> None:
        scratch = Path(f"{new.name}.scratch")  # A job that was killed here finds its own again.
        scratch.mkdir(0o700, exist_ok=True)
        try:
            self.exporter.write_file(new, old if old.read(1) else None, out, scratch)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
