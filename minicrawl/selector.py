"""Selecting parts of a page with CSS, XPath or JMESPath."""

from __future__ import annotations

from typing import Any

import parsel

__all__ = ["Selector", "SelectorList"]


class SelectorList(parsel.SelectorList["Selector"]):
    """The results of a query."""


class Selector(parsel.Selector):
    """A parsel selector that can be built from a response."""

    __slots__ = ["response"]
    selectorlist_cls = SelectorList  # type: ignore[assignment]

    def __init__(
        self, response: Any = None, text: str | None = None, type: str | None = None, **kwargs: Any
    ) -> None:
        self.response = response
        if response is not None:
            if text is not None:
                raise ValueError("Selector takes a response or a text, not both")
            text = response.text
            type = type or response.selector_type
            kwargs.setdefault("base_url", response.url)
        super().__init__(text=text, type=type, **kwargs)

    def nodes(self, *, css: str | None = None, xpath: str | None = None) -> list[Any]:
        """The lxml elements or strings that a query finds, without a selector around each."""
        return [each.root for each in (self.css(css) if xpath is None else self.xpath(xpath))]
