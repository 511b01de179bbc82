"""Reading a large XML or CSV document one record at a time."""

from __future__ import annotations

import csv
import logging
import re
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from copy import deepcopy
from inspect import GEN_CLOSED, getgeneratorstate
from itertools import chain, islice
from typing import Any

from minicrawl._decoding import decode
from minicrawl._parsing.xmlfiles import Damage, damaged_utf8, xml_events
from minicrawl.http import Response, TextResponse
from minicrawl.selector import Selector

logger = logging.getLogger("minicrawl.records")

Document = Response | str | bytes

DELIMITERS = ",;\t|"
delimiter_hint = re.compile(r'"?sep=([^\r\n"])"?(?=[\r\n])', re.I).match  # Excel's first line

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_SAMPLED_ROWS = 30
_PREVIEWED_LINES = 3000  # A row may take many.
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


def xml_text_of(document: Document) -> str:
    text = text_of(document)
    if isinstance(document, str) or text.isascii():
        return text
    if isinstance(document, bytes):
        return damaged_utf8(document) or text
    if isinstance(document, TextResponse) and document.encoding == "utf-8":
        return text
    content_type = (document.headers.get("Content-Type") or b"").decode("l1")
    return damaged_utf8(document.body, content_type) or text


def xmliter_lxml(
    obj: Document, nodename: str, namespace: str | None = None, prefix: str = "x"
) -> Iterator[Selector]:
    """A selector for each element of that name, which stays usable after the next is read."""
    damage = Damage(obj.url if isinstance(obj, Response) else "The XML text")
    return xml_nodes(obj, nodename, namespace, prefix, damage)


def xml_nodes(
    obj: Document, nodename: str, namespace: str | None, prefix: str, damage: Damage
) -> Iterator[Selector]:
    own_prefix, _, name = nodename.rpartition(":")
    qualified = f"{{{namespace}}}{name}" if namespace else nodename
    suffix, namespaces = f"}}{name}", {prefix: namespace} if namespace else None
    open_nodes, has_found, near_miss = 0, False, None
    for event, element in xml_events(xml_text_of(obj), re.escape(name), damage):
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
    elif damage.error and not has_found:
        damage.error.msg += f". No whole <{nodename}> was found. Check that this is the feed"
        raise damage.error
    damage.log()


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
    source = obj.url if isinstance(obj, Response) else "the CSV text"

    def lines() -> Generator[str]:
        return (line[0] for line in _LINE.finditer(text))

    unread = lines()
    reader = csv_table(unread, lines(), source, delimiter, headers, quotechar or '"')
    rows = filter(_filled, reader)
    names = list(headers or ()) or _unspaced(next(rows, []))
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        logger.warning(
            "%s has several columns called %.200s, and only the last is kept. "
            "Give each a name of its own, with headers.",
            *(source, " and ".join(map(repr, repeated))),
        )
    keys = _keys(names)
    # The first column often has no name, as when it numbers the rows.
    unnamed = [place for place, name in enumerate(names) if place and name == ""]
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
            if unnamed and any(row[place].strip() for place in unnamed if place < width):
                logger.warning(
                    "%s has columns without a name, which are given as %.200s. If its header "
                    "takes two rows, set headers, and pass over those rows.",
                    *(source, ", ".join(repr(keys[place]) for place in unnamed)),
                )
                unnamed = []
            yield dict(zip(keys[:width], row, strict=False))
        elif (misfits := misfits + 1) <= _MAX_WARNINGS:
            logger.warning(
                "Skipped line %d of %s: its width is %d, and that of the header %d. "
                "Check delimiter, quotechar and headers.",
                *(reader.line_num, source, len(row), len(names)),
            )
    if misfits > _MAX_WARNINGS:
        logger.warning("Skipped %d rows of %s in all.", misfits, source)


def csv_table(
    lines: Iterator[str],
    preview: Iterator[str],
    source: str,
    delimiter: str | None = None,
    headers: Sequence[str] | None = None,
    quotechar: str = '"',
    strict: bool = False,
) -> Any:
    """A ``csv.reader`` of the lines with the table's own delimiter, past any title above it.

    ``preview`` gives the same lines again, and only its first few are read.
    """
    top = list(islice(preview, _PREVIEWED_LINES))
    hint = delimiter_hint(top[0]) if top else None
    if hint:
        top[0] = top[0][hint.end() :]
        lines = chain(top[:1], islice(lines, 1, None))

    def style(delimiter: str) -> dict[str, Any]:
        is_spaced = _has_spaces_after(delimiter, quotechar, islice(top, _SAMPLED_ROWS))
        return {"delimiter": delimiter, "quotechar": quotechar, "skipinitialspace": is_spaced}

    def sample(delimiter: str) -> list[list[str]]:
        return list(islice(csv.reader(top, **style(delimiter)), _SAMPLED_ROWS))

    delimiter = delimiter or (hint[1] if hint else None)
    layouts = {
        each: _layout(sample(each), headers, is_likely=place == 0)
        for place, each in enumerate([delimiter] if delimiter else DELIMITERS)
    }
    delimiter = max(layouts, key=lambda each: layouts[each][0])
    reader = csv.reader(lines, strict=strict, **style(delimiter))
    if title := [row[0] for row in islice(reader, layouts[delimiter][1]) if _filled(row)]:
        logger.info("Skipped the title above the table in %s: %.200r", source, title)
    return reader


def _has_spaces_after(delimiter: str, quotechar: str, lines: Iterator[str]) -> bool:
    """Whether the space after each delimiter is the file's style, and no part of its values."""
    unquoted = "x".join("".join(lines).split(quotechar)[::2])
    followers = re.findall(f"{re.escape(delimiter)}(?=(.))", unquoted)
    return 2 * followers.count(" ") > len(followers)


def _unspaced(names: list[str]) -> list[str]:
    is_spaced = len(names) > 1 and all(name[:1] in " " for name in names[1:])
    return [name.lstrip(" ") for name in names] if is_spaced else names


def _keys(names: list[str]) -> list[str]:
    """Of the columns without a name, one has the empty key, and the others their numbers."""
    blanks = [place for place, name in enumerate(names) if name == ""]
    width = _filled(names)
    between_names = [place for place in blanks if place < width]
    numbered = set(blanks) - set((between_names or blanks)[-1:])
    return [f"column {n + 1}" if n in numbered else name for n, name in enumerate(names)]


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
