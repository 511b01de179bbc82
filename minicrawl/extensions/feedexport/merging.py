"""Joins the file that was there before a crawl and the crawl's own items into one valid file."""

from __future__ import annotations

import codecs
import io
import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any
from xml.parsers import expat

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
        self._opening(old)

    def merge(self, old: IO[bytes], new: IO[bytes], out: IO[bytes]) -> None:
        opening, writer = self._opening(old), self._writer(out)
        with self._text(new) as text:
            if opening:
                if text.read(1) != "[":
                    raise CannotAppend("the exporter does not write a JSON array")
                needs_comma = not opening.endswith("[") and not self.exporter.first_item
                writer.write(opening + "," * needs_comma)
            while chunk := text.read(CHUNK):
                writer.write(chunk)

    def _opening(self, old: IO[bytes]) -> str:
        """The old array without its closing bracket."""
        with self._text(old) as text:
            content = text.read().rstrip()
        if not content.lstrip(BOM):
            return ""
        try:
            # The hook lets each item go at once; only the structure matters.
            value = json.loads(content.lstrip(BOM), object_pairs_hook=lambda pairs: None)
        except ValueError as error:
            raise CannotAppend(f"it is not valid JSON ({error})") from error
        if not isinstance(value, list):
            raise CannotAppend("it is JSON, but not an array of items")
        return content[:-1].rstrip()


class XmlMerger(Merger):
    def check(self, old: IO[bytes]) -> None:
        self._parts(old)

    def merge(self, old: IO[bytes], new: IO[bytes], out: IO[bytes]) -> None:
        opening, _, closing = self._parts(old)
        writer = self._writer(out)
        if opening:
            head, start, _ = self._parts(new)
            writer.write(opening)
            writer.write(head[start:].removeprefix("\n" if opening.endswith("\n") else ""))
            writer.write(closing)
        else:
            new.seek(0)
            shutil.copyfileobj(new, out)

    def _parts(self, file: IO[bytes]) -> tuple[str, int, str]:
        """All before the root's end tag, where the root's content starts in that, and the rest."""
        with self._text(file) as text:
            content = text.read()
        if not content.lstrip(BOM).strip():
            return "", 0, ""
        root, data = self.exporter.root_element, content.encode()
        start, end = self._find_root(data, root)
        tag = re.match(rb"""<(?:[^>"']|"[^"]*"|'[^']*')*>""", data[start:])
        assert tag is not None
        head, rest = data[: start + tag.end()].decode(), data[start + tag.end() :]
        if head.endswith("/>"):
            return f"{head[:-2]}>", len(head) - 1, f"</{root}>{rest.decode()}"
        return data[:end].decode(), len(head), data[end:].decode()

    def _find_root(self, data: bytes, root: str) -> tuple[int, int]:
        parser, span = expat.ParserCreate("utf-8"), [0, 0]

        def declared(version: str, encoding: str | None, standalone: int) -> None:
            names = {codecs.lookup(each).name for each in (encoding or "utf-8", self.encoding)}
            if len({name.removesuffix("-sig") for name in names}) > 1:
                raise CannotAppend(f"it declares {encoding}; set the feed's encoding to that")

        def started(name: str, attributes: object) -> None:
            if name != root:
                raise CannotAppend(f"its root element is <{name}>, not <{root}>")
            span[0], parser.StartElementHandler = parser.CurrentByteIndex, None

        def ended(name: str) -> None:
            span[1] = parser.CurrentByteIndex

        parser.XmlDeclHandler = declared
        parser.StartElementHandler, parser.EndElementHandler = started, ended
        try:
            parser.Parse(data, True)
        except (expat.ExpatError, LookupError) as error:
            raise CannotAppend(f"it is not well-formed XML ({error})") from error
        return span[0], span[1]
