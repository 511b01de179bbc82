"""The links that a link extractor wants, from a scan."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from lxml.etree import XPathError

from minicrawl._selecting.grammar import is_name
from minicrawl._selecting.page import ITSELF, Page
from minicrawl._selecting.queries import Kind, Query, css_query, xpath_query
from minicrawl._selecting.tags import first_tag_in

Anchor = tuple[str, str, str | None]  # an address, its text and its rel
Region = tuple[str, str | None]  # XPath, and the CSS that it was made from
_Row = Sequence[list[str]]


def scanned_anchors(
    page: Page, tags: tuple[str, ...], attribute: str, regions: tuple[Region, ...], once: bool
) -> list[Anchor] | None:
    """For one region after the other, and with ``once`` only the first with each address."""
    searches = _searches(tags, regions)
    if searches is None or not is_name(attribute):
        page.needs_tree("unsupported_query")
        return None
    columns = [xpath_query(each) for each in (f"@{attribute}", "@rel", ".//text()")]
    # All are asked even after one has failed, so that all are learnt.
    tables = [_rows(page, region, inner, tags, columns) for region, inner in searches]
    anchors = []
    seen = set()
    for table in tables:
        if table is None:
            return None
        for addresses, rels, texts in table:
            if addresses and not (once and addresses[0] in seen):
                seen.add(addresses[0])
                anchors.append((addresses[0], "".join(texts), rels[0] if rels else None))
    return anchors


@lru_cache(256)
def _searches(
    tags: tuple[str, ...], regions: tuple[Region, ...]
) -> list[tuple[Query | None, list[Query]]] | None:
    """Each region's query, and those for the tags inside it."""
    if not all(map(is_name, tags)):
        return None
    if not regions:
        return [(None, [css_query(tag) for tag in tags])]
    searches: list[tuple[Query | None, list[Query]]] = []
    for xpath, css in regions:
        compile_query, descent = (xpath_query, "//") if css is None else (css_query, " ")
        try:
            region = compile_query(css or xpath)
        except XPathError:  # parsel has the better message.
            return None
        if region.kind is not Kind.ELEMENTS:
            return None
        searches.append((region, [compile_query(region.columns[0] + descent + t) for t in tags]))
    return searches


def _rows(
    page: Page,
    region: Query | None,
    inner: list[Query],
    tags: tuple[str, ...],
    columns: list[Query],
) -> list[_Row] | None:
    tables = [page.table(query, columns) for query in inner]
    if region is not None and region.tag is None:
        tables.append(_those_with_tags(page, region, tags, columns))
    elif region is not None and region.tag in tags:
        tables.append(page.table(region, columns))
    filled = [table for table in tables if table]
    if None in tables or len(filled) > 1:  # The order of two tables' rows is not known.
        page.needs_tree("unsupported_query")
        return None
    return filled[0] if filled else []


def _those_with_tags(
    page: Page, region: Query, tags: tuple[str, ...], columns: list[Query]
) -> list[_Row] | None:
    table = page.table(region, [*columns, ITSELF]) if region.finds_written_tags else None
    found = [first_tag_in(row[-1][0]) for row in table or ()]
    if table is None or None in found:
        return None
    return [row[:-1] for row, tag in zip(table, found, strict=True) if tag and tag.name in tags]
