"""Puts the new items inside the root of an old XML file, without holding either file in memory.

Places are counted in the bytes of the text as UTF-8, since that is what the parser tells.
"""

from __future__ import annotations

import codecs
import re
import shutil
import sys
from collections.abc import Iterator
from typing import IO, NamedTuple
from xml.parsers import expat

from minicrawl.extensions.feedexport.files import CHUNK
from minicrawl.extensions.feedexport.merging import BOM, CannotAppend, Merger

_TAG = re.compile(r"""<(?:[^>"']|"[^"]*"|'[^']*')*>""")


class _Root(NamedTuple):
    content_start: int
    content_end: int
    is_one_tag: bool  # as in <items/>


class XmlMerger(Merger):
    def check(self, old: IO[bytes]) -> None:
        self._find_root(old)

    def merge(self, old: IO[bytes], new: IO[bytes], out: IO[bytes]) -> None:
        root = self._find_root(old)
        if root is None:
            new.seek(0)
            shutil.copyfileobj(new, out)
            return
        added = self._find_root(new)
        assert added is not None
        write = self._writer(out).write
        last = ""
        for last in self._between(old, 0, root.content_end - len("/>") * root.is_one_tag):
            write(last)
        write(">" * root.is_one_tag)
        for text in self._between(new, added.content_start, added.content_end):
            write(text.removeprefix("\n") if last.endswith("\n") else text)
            last = ""
        write(f"</{self.exporter.root_element}>" * root.is_one_tag)
        for text in self._between(old, root.content_end, sys.maxsize):
            write(text)

    def _between(self, file: IO[bytes], start: int, end: int) -> Iterator[str]:
        place = 0
        with self._text(file) as text:
            while place < end and (data := text.read(CHUNK).encode()):
                if part := data[max(0, start - place) : end - place]:
                    yield part.decode()
                place += len(data)

    def _find_root(self, file: IO[bytes]) -> _Root | None:
        """None for a file with nothing in it."""
        root = self.exporter.root_element
        parser = expat.ParserCreate("utf-8")
        start = end = 0

        def declared(version: str, encoding: str | None, standalone: int) -> None:
            names = {codecs.lookup(each).name for each in (encoding or "utf-8", self.encoding)}
            if len({name.removesuffix("-sig") for name in names}) > 1:
                raise CannotAppend(f"it declares {encoding}; set the feed's encoding to that")

        def started(name: str, attributes: object) -> None:
            nonlocal start
            if name != root:
                raise CannotAppend(f"its root element is <{name}>, not <{root}>")
            start = parser.CurrentByteIndex
            parser.StartElementHandler = None

        def ended(name: str) -> None:
            nonlocal end
            end = parser.CurrentByteIndex

        parser.XmlDeclHandler = declared
        parser.StartElementHandler = started
        parser.EndElementHandler = ended
        is_blank = True
        try:
            for text in self._between(file, 0, sys.maxsize):
                is_blank = is_blank and not text.lstrip(BOM).strip()
                parser.Parse(text.encode(), False)
            if is_blank:
                return None
            parser.Parse(b"", True)
        except (expat.ExpatError, LookupError) as error:
            raise CannotAppend(f"it is not well-formed XML ({error})") from error
        tag = self._start_tag(file, start)
        content_start = start + len(tag.encode())
        is_one_tag = tag.endswith("/>")
        return _Root(content_start, content_start if is_one_tag else end, is_one_tag)

    def _start_tag(self, file: IO[bytes], start: int) -> str:
        text = ""
        for more in self._between(file, start, sys.maxsize):
            text += more
            if tag := _TAG.match(text):
                return tag[0]
        raise AssertionError("The parser has seen the tag end.")
