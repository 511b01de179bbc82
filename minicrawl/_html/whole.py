"""Sees that a tree holds all of its page, or says that it does not."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Any

from lxml import etree, html

logger = logging.getLogger("minicrawl.selector")

_FATAL = etree.ErrorLevels.FATAL
# XML's other errors are fatal in name only: the parser goes on.
_ENDS_XML = {"ERR_DOCUMENT_END", "ERR_RESOURCE_LIMIT", "ERR_INTERNAL_ERROR", "ERR_NO_MEMORY"}


class BrowserTreeParser(html.HTMLParser):
    """By its parser, a tree is known for a browser's."""


def whole_html(root: Any, source: Callable[[], bytes] | None) -> Any:
    """The root of the whole page. ``source`` gives it in UTF-8, if it may be read again."""
    tree = root.getroottree()
    error = tree.parser.error_log.last_error
    if error is not None and error.level == _FATAL:
        if source is not None and "depth" in error.message:
            from minicrawl._html.depth import flattened

            again = etree.fromstring(flattened(source()), tree.parser, base_url=tree.docinfo.URL)
            return whole_html(again, None)
        _report(tree, error)
    if root.getnext() is not None:
        from minicrawl._html.roots import join_roots

        join_roots(root)
    return root


def check_xml(root: Any) -> None:
    tree = root.getroottree()
    error = tree.parser.error_log.last_error
    if error is not None and error.type_name in _ENDS_XML:
        _report(tree, error)


def _report(tree: Any, error: Any) -> None:
    logger.warning(
        "The parser stopped at line %d of %s, so selectors do not see the rest: %s",
        error.line,
        tree.docinfo.URL or "a text",
        error.message.strip(),
    )
