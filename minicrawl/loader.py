"""Item loaders: they collect the values of an item's fields, and clean them."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import itemloaders

from minicrawl.item import Item
from minicrawl.selector import Selector

__all__ = ["ItemLoader"]


class ItemLoader(itemloaders.ItemLoader):
    """A loader that selects from a response. Processors find it in ``loader_context``."""

    default_item_class: type = Item
    default_selector_class: Any = Selector

    def __init__(
        self,
        item: Any = None,
        selector: Any = None,
        response: Any = None,
        parent: itemloaders.ItemLoader | None = None,
        **context: Any,
    ) -> None:
        if selector is None and response is not None:
            # A response that is not text has no selector, yet add_value() still works.
            with suppress(AttributeError):
                selector = self.default_selector_class(response)
        super().__init__(item, selector, parent, **context, response=response)
