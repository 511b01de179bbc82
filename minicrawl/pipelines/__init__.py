"""The chain of item pipelines."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from zope.interface import implementer

from minicrawl.coroutines import is_pending, returns_deferred, to_deferred
from minicrawl.interfaces import IPipeline, verify
from minicrawl.middleware import Hook, MiddlewareManager

if TYPE_CHECKING:
    from minicrawl.crawler import Crawler

__all__ = ["ItemPipelineManager"]

logger = logging.getLogger(__name__)


@implementer(IPipeline)
class ItemPipelineManager(MiddlewareManager):
    setting = "ITEM_PIPELINES"

    def __init__(self, *pipelines: Any, crawler: Crawler) -> None:
        super().__init__(*pipelines, crawler=crawler)
        for pipeline in pipelines:
            # One that only opens and closes something is of use too.
            if not (hasattr(pipeline, "open_spider") or hasattr(pipeline, "close_spider")):
                verify(IPipeline, pipeline, "process_item")
        self._item_hooks = self._hooks("process_item", "item")
        self._opened: list[Any] = []
        self._forgetful: set[str] = set()

    @returns_deferred
    async def open_spider(self, spider: Any = None) -> None:
        for pipeline in self.middlewares:
            if hook := self._hook(pipeline, "open_spider"):
                await to_deferred(hook.call())
            self._opened.append(pipeline)

    @returns_deferred
    async def close_spider(self, spider: Any = None) -> None:
        """Close those that were opened, last first. One that fails does not stop the others."""
        while self._opened:
            pipeline = self._opened.pop()
            try:
                if hook := self._hook(pipeline, "close_spider"):
                    await to_deferred(hook.call())
            except Exception as error:
                where = f"{type(pipeline).__name__}.close_spider"
                self.crawler.failures.record("code", error, where=where)

    def process_item(self, item: Any, spider: Any = None) -> Any:
        """The item as the last pipeline returns it, or a Deferred of that."""
        return self._pass_on(item, iter(self._item_hooks))

    def _pass_on(self, item: Any, hooks: Iterator[Hook]) -> Any:
        for hook in hooks:
            result = hook.call(item)
            if is_pending(result):
                chain = to_deferred(result).addCallback(self._checked, hook, item)
                return chain.addCallback(self._pass_on, hooks)
            item = self._checked(result, hook, item)
        return item

    def _checked(self, result: Any, hook: Hook, item: Any) -> Any:
        """A forgotten ``return item`` is common, and must not cost the item."""
        if result is not None:
            return result
        if hook.name not in self._forgetful:
            self._forgetful.add(hook.name)
            advice = hook.wrong_result(None, "the item, or raise DropItem")
            logger.warning("%s The item is passed on as it is.", advice)
        return item
