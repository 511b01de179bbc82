"""XML that is well formed whatever the names and the text."""

from __future__ import annotations

import re
from functools import cached_property, lru_cache
from typing import IO, Any
from xml.parsers import expat

from minicrawl.exporters.base import BaseItemExporter, TextWriter
from minicrawl.exporters.values import SCALARS, as_list, as_mapping, plain

_UNSAFE = re.compile("[&<>\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
_IN_ATTRIBUTES = str.maketrans({'"': "&quot;", "\n": "&#10;", "\t": "&#9;"})


def _replacement(match: re.Match[str]) -> str:
    # XML has no way to write a control character, but Unicode has a picture of each.
    char = match[0]
    return _ENTITIES.get(char) or (chr(0x2400 + ord(char)) if char < " " else "\ufffd")


def _legal(text: str) -> str:
    """For a generator, which does its own escaping."""
    return _UNSAFE.sub(lambda hit: hit[0] if hit[0] in _ENTITIES else _replacement(hit), text)


def _is_name(name: str, encoding: str) -> bool:
    found: list[str] = []
    parser = expat.ParserCreate()
    parser.StartElementHandler = lambda tag, _: found.append(tag)
    try:
        name.encode(encoding)
        parser.Parse(f"<{name}/>", True)
    except (expat.ExpatError, UnicodeError):
        return False
    return found == [name]


@lru_cache(maxsize=4096)
def _tags(name: str, encoding: str, allow_prefix: bool) -> tuple[str, str]:
    """The start and end tags for a field. A name that had to change is kept in an attribute."""
    tag = name if allow_prefix else name.replace(":", "_")
    if not _is_name(tag, encoding):
        tag = "".join(char if _is_name(f"_{char}", encoding) else "_" for char in tag)
        tag = tag if _is_name(tag, encoding) else f"_{tag}"
    if tag == name:
        return f"<{tag}>", f"</{tag}>"
    original = _UNSAFE.sub(_replacement, name).translate(_IN_ATTRIBUTES)
    return f'<{tag} name="{original}">', f"</{tag}>"


class XmlItemExporter(BaseItemExporter):
    """It writes text to ``stream``, unless a subclass has set an ``xg`` of its own."""

    # For a subclass that sets itself up, and never calls __init__.
    item_element = "item"
    root_element = "items"
    encoding: str | None = None
    indent: int | None = None
    _own_generator: Any = None

    def __init__(self, file: IO[bytes], **kwargs: Any) -> None:
        self.item_element = kwargs.pop("item_element", "item")
        self.root_element = kwargs.pop("root_element", "items")
        super().__init__(**kwargs)
        self.encoding = self.encoding or "utf-8"
        self.stream: Any = TextWriter(file, self.encoding, "xmlcharrefreplace")
        self._file = file

    @property
    def xg(self) -> Any:
        """An ``XMLGenerator`` on the same file, for subclasses that write elements themselves."""
        return self._own_generator or self._generator

    @xg.setter
    def xg(self, generator: Any) -> None:
        self._own_generator = generator

    @cached_property
    def _generator(self) -> Any:
        from xml.sax.saxutils import XMLGenerator

        return XMLGenerator(self._file, self.encoding or "utf-8")

    @cached_property
    def _allow_prefix(self) -> bool:
        # A name such as "dc:title" needs a namespace, which only a subclass can declare.
        return type(self).start_exporting is not XmlItemExporter.start_exporting

    def start_exporting(self) -> None:
        if self._own_generator is None:
            declared = re.sub(r"(?i)[-_]sig$", "", self.encoding or "utf-8")
            self.stream.write(f'<?xml version="1.0" encoding="{declared}"?>\n')
        else:
            self._own_generator.startDocument()
        self._write_start_tag(self.root_element)
        self._beautify_newline(new_item=True)

    def export_item(self, item: Any) -> None:
        self._beautify_indent(depth=1)
        self._write_start_tag(self.item_element)
        self._beautify_newline()
        for name, value in self._get_serialized_fields(item, default_value=""):
            self._export_xml_field(name, value, depth=2)
        self._beautify_indent(depth=1)
        self._write_end_tag(self.item_element)
        self._beautify_newline(new_item=True)

    def finish_exporting(self) -> None:
        self._write_end_tag(self.root_element)
        if self._own_generator is not None:
            self._own_generator.endDocument()

    def resume_exporting(self, state: Any) -> None:
        if self._own_generator is None and isinstance(self.stream, TextWriter):
            self.stream.skip_byte_order_mark()

    def _tags(self, name: object) -> tuple[str, str]:
        return _tags(str(name), self.encoding or "utf-8", self._allow_prefix)

    def _write_start_tag(self, name: object) -> None:
        start, end = self._tags(name)
        if self._own_generator is None:
            self.stream.write(start)
        else:
            tag = end[2:-1]
            original = {} if tag == str(name) else {"name": _legal(str(name))}
            self._own_generator.startElement(tag, original)

    def _write_end_tag(self, name: object) -> None:
        end = self._tags(name)[1]
        if self._own_generator is None:
            self.stream.write(end)
        else:
            self._own_generator.endElement(end[2:-1])

    def _write_leaf(self, name: object, text: str) -> None:
        if self._own_generator is None:
            start, end = self._tags(name)
            self.stream.write(start + _UNSAFE.sub(_replacement, text) + end)
        else:
            self._write_start_tag(name)
            self._own_generator.characters(_legal(text))
            self._write_end_tag(name)

    def _write_space(self, space: str) -> None:
        if self._own_generator is None:
            self.stream.write(space)
        else:
            self._own_generator.characters(space)

    # Subclasses written for Scrapy call and override these three.

    def _export_xml_field(self, name: str, serialized_value: Any, depth: int) -> None:
        self._beautify_indent(depth)
        name = plain(name)
        value = plain(serialized_value)
        if (children := _children(value)) is None:
            self._write_leaf(name, str(value))
        else:
            self._write_start_tag(name)
            self._beautify_newline()
            for child_name, child in children:
                self._export_xml_field(child_name, child, depth + 1)
            self._beautify_indent(depth)
            self._write_end_tag(name)
        self._beautify_newline()

    def _beautify_newline(self, new_item: bool = False) -> None:
        if self.indent is not None and (new_item or self.indent > 0):
            self._write_space("\n")

    def _beautify_indent(self, depth: int = 1) -> None:
        if self.indent:
            self._write_space(" " * self.indent * depth)


def _children(value: Any) -> list[tuple[Any, Any]] | None:
    if isinstance(value, SCALARS):
        return None
    if (fields := as_mapping(value)) is not None:
        return list(fields.items())
    members = as_list(value)
    return None if members is None else [("value", each) for each in members]
