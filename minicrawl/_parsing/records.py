"""Reading a large XML or CSV document one record at a time."""

from __future__ import annotations

import csv
import logging
import re
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from copy import deepcopy
from functools import partial
from html.entities import name2codepoint
from inspect import GEN_CLOSED, getgeneratorstate
from itertools import islice
from typing import Any

from lxml import etree

from minicrawl._decoding import decode
from minicrawl.http import Response, TextResponse
from minicrawl.selector import Selector

logger = logging.getLogger("minicrawl.records")

Document = Response | str | bytes

_CHUNK = 1 << 15
_PROLOGUE = re.compile(r"\s*(?:<\?xml\s[^>]*>)?")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_EXCEL_HINT = re.compile(r'"?sep=([^\r\n"])"?(?=[\r\n])', re.I)
_DELIMITERS = ",;\t|"
_SAMPLED_ROWS = 30
_MAX_WARNINGS = 10


def text_of(document: Document, encoding: str | None = None) -> str:
    if isinstance(document, TextResponse):
        return document.text
    if isinstance(document, str):
        return document.removeprefix("\ufeff")
    content_type = encoding and f"text/plain; charset={encoding}"
    if isinstance(document, Response):
        content_type = content_type or (document.headers.get("Content-Type") or b"").decode("l1")
        document = document.body
    if not isinstance(document, bytes):
        raise TypeError(f"expected a response, str or bytes, not {type(document).__name__}")
    return decode(document, content_type)[1]


def xmliter_lxml(
    obj: Document, nodename: str, namespace: str | None = None, prefix: str = "x"
) -> Iterator[Selector]:
    """A selector for each element of that name, which stays usable after the next is read."""
    own_prefix, _, name = nodename.rpartition(":")
    qualified = f"{{{namespace}}}{name}" if namespace else nodename
    suffix, namespaces = f"}}{name}", {prefix: namespace} if namespace else None
    open_nodes, has_found, near_miss = 0, False, None
    for event, element in _xml_events(text_of(obj)):
        is_wanted = element.tag == qualified
        if not is_wanted and element.tag.endswith(suffix):
            is_wanted, near_miss = element.prefix == own_prefix, element.tag[1 : -len(suffix)]
        if event == "start":
            open_nodes += is_wanted
            continue
        if is_wanted:
            open_nodes, has_found, node = open_nodes - 1, True, deepcopy(element)
            node.tail = None
            yield Selector(root=node, type="xml", namespaces=namespaces)
        if not open_nodes and (parent := element.getparent()) is not None:
            element.clear(keep_tail=True)
            while element.getprevious() is not None:
                del parent[0]
    if near_miss and not has_found:
        advice = f"In a spider, set namespaces = [('n', {near_miss!r})] and itertag = 'n:{name}'."
        logger.warning("Every <%s> is in another namespace, so none was read. %s", name, advice)


class _HtmlEntities(etree.Resolver):
    """Stands in for any DTD elsewhere, which is never fetched. Feeds name one for these."""

    def resolve(self, *names_and_context: Any) -> Any:
        codes = name2codepoint.items()
        dtd = "".join(f'<!ENTITY {name} "&#{code};">' for name, code in codes if code > 127)
        return self.resolve_string(dtd, names_and_context[-1])


def _xml_events(text: str) -> Iterator[tuple[str, Any]]:
    parser: Any = etree.XMLPullParser(
        ("start", "end"), resolve_entities="internal", load_dtd=True, huge_tree=True
    )
    parser.resolvers.add(_HtmlEntities())
    # The declaration goes: it may follow blank lines, and names the encoding that the bytes had.
    prologue = _PROLOGUE.match(text)
    assert prologue is not None
    try:
        parser.feed("\n" * prologue[0].count("\n"))
        for start in range(prologue.end(), len(text), _CHUNK):
            try:
                parser.feed(text[start : start + _CHUNK].encode())
            except etree.XMLSyntaxError:
                yield from parser.read_events()
                raise
            yield from parser.read_events()
        parser.close()  # If this fails, its events would pass off half a node as a whole one.
    except etree.XMLSyntaxError as error:
        error.msg += ". To read broken XML as far as it can be repaired, set iterator = 'xml'"
        raise
    yield from parser.read_events()


def csviter(
    obj: Document,
    delimiter: str | None = None,
    headers: Sequence[str] | None = None,
    encoding: str | None = None,
    quotechar: str | None = None,
) -> Iterator[dict[str, str]]:
    """A dict for each row. The keys are ``headers``, or else the names in the header row."""
    text = text_of(obj, encoding)
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    hint = _EXCEL_HINT.match(text)

    def lines() -> Generator[str]:
        return (line[0] for line in _LINE.finditer(text, hint.end() if hint else 0))

    read = partial(csv.reader, quotechar=quotechar or '"')

    def sample(delimiter: str) -> list[list[str]]:
        return list(islice(read(lines(), delimiter=delimiter), _SAMPLED_ROWS))

    delimiter = delimiter or (hint[1] if hint else None)
    layouts = {
        each: _layout(sample(each), headers, is_likely=place == 0)
        for place, each in enumerate([delimiter] if delimiter else _DELIMITERS)
    }
    delimiter = max(layouts, key=lambda each: layouts[each][0])
    reader = read(unread := lines(), delimiter=delimiter)
    source = obj.url if isinstance(obj, Response) else "the CSV text"
    if title := [row[0] for row in islice(reader, layouts[delimiter][1]) if _filled(row)]:
        logger.info("Skipped the title above the table in %s: %.200r", source, title)
    rows = filter(_filled, reader)
    names = list(headers or ()) or next(rows, [])
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        logger.warning(
            "%s has several columns called %.100r, and only the last is kept. "
            "Give each a name of its own, with headers.",
            *(source, repeated[0]),
        )
    named, misfits = _filled(names), 0
    for row in rows:
        # Only an open quote makes the reader look for a line after the last.
        if getgeneratorstate(unread) == GEN_CLOSED:
            logger.warning(
                "A quote in %s is never closed, so one value holds the rest of the file: %.60r. "
                "Close it, or set quotechar.",
                *(source, row[-1]),
            )
        width = max(named, _filled(row))
        if width <= min(len(row), len(names)):
            yield dict(zip(names[:width], row, strict=False))
        elif (misfits := misfits + 1) <= _MAX_WARNINGS:
            logger.warning(
                "Skipped line %d of %s: its width is %d, and that of the header %d. "
                "Check delimiter, quotechar and headers.",
                *(reader.line_num, source, len(row), len(names)),
            )
    if misfits > _MAX_WARNINGS:
        logger.warning("Skipped %d rows of %s in all.", misfits, source)


def _filled(row: Sequence[str]) -> int:
    """The length of a row without its empty cells at the end."""
    length = len(row)
    while length and not str(row[length - 1]).strip():
        length -= 1
    return length


def _layout(
    sample: list[list[str]], headers: Sequence[str] | None, is_likely: bool
) -> tuple[int, int]:
    """How many rows of a sample look like one table, and how many rows of title are above it."""
    widths = Counter(len(row) for row in sample if _filled(row))
    if headers:
        return widths[len(headers)], 0
    top = next((place for place, row in enumerate(sample) if _filled(row) > 1), None)
    if top is None:
        return 0, 0
    fitting = widths[len(sample[top])]
    above = [row for row in sample[:top] if _filled(row)]
    if not above:
        return fitting, 0
    # What looks like a title may head a single column, some of whose values hold the delimiter.
    is_set_apart = not _filled(sample[top - 1])
    is_above_a_table = all(len(row) > 1 for row in sample[top:] if _filled(row))
    is_padded = len(above[0]) > 1
    is_title = is_set_apart or (len(above[0]) > 2 if is_padded else is_likely and is_above_a_table)
    return (fitting, top) if is_title and fitting > 1 else (fitting * is_padded, 0)
