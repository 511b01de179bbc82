"""The chain of item pipelines."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from functools import partial
from types import AsyncGeneratorType, GeneratorType
from typing import TYPE_CHECKING, Any

from zope.interface import implementer

from minicrawl._async.coroutines import is_pending, returns_deferred, to_awaitable, to_deferred
from minicrawl._components.refusals import LeftOut
from minicrawl.exceptions import DropItem
from minicrawl.interfaces import IPipeline, verify
from minicrawl.middleware import Hook, MiddlewareManager

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["ItemPipelineManager"]

logger = logging.getLogger(__name__)

_ALLOWED = "the item, or raise DropItem"


@returns_deferred
async def _never_dropping(process: Callable[[Any], Any], item: Any) -> Any:
    try:
        return await to_deferred(process(item))
    except DropItem:
        return item


@implementer(IPipeline)
class ItemPipelineManager(MiddlewareManager):
    setting = "ITEM_PIPELINES"
    component_name = "item pipeline"
    get_awaitable = LeftOut("Use open_spider_async(), or close_spider_async().")

    def __init__(self, *pipelines: Any, crawler: ICrawler) -> None:
        super().__init__(*pipelines, crawler=crawler)
        for pipeline in pipelines:
            # One that only opens and closes something is of use too.
            if not (hasattr(pipeline, "open_spider") or hasattr(pipeline, "close_spider")):
                verify(IPipeline, pipeline, "process_item")
        self._item_hooks = self._hooks("process_item", "item")
        self._open_and_close = [
            (self._hook(pipeline, "open_spider"), self._hook(pipeline, "close_spider"))
            for pipeline in pipelines
        ]
        self._to_close: list[Hook] = []
        self._forgetful: set[str] = set()

    @returns_deferred
    async def open_spider(self, spider: Any = None) -> None:
        for opener, closer in self._open_and_close:
            if opener:
                await to_deferred(opener.call())
            if closer:
                self._to_close.append(closer)

    @returns_deferred
    async def close_spider(self, spider: Any = None) -> None:
        """Close those that were opened, last first. One that fails does not stop the others."""
        while self._to_close:
            closer = self._to_close.pop()
            try:
                await to_deferred(closer.call())
            except (Exception, SystemExit) as error:
                self.crawler.failures.record("code", error, where=closer.name)

    def process_item(self, item: Any, spider: Any = None) -> Any:
        """The item as the last pipeline returns it, or a Deferred of that."""
        return self._pass_on(item, iter(self._item_hooks))

    async def open_spider_async(self) -> None:
        await to_awaitable(to_deferred(self.open_spider()))

    async def close_spider_async(self) -> None:
        await to_awaitable(to_deferred(self.close_spider()))

    async def process_item_async(self, item: Any) -> Any:
        return await to_awaitable(to_deferred(self.process_item(item)))

    def process_item_again(self, item: Any) -> Any:
        """For one that failed in a job's earlier run, after a pipeline may have remembered it."""
        hooks = []
        for pipeline in self.middlewares:
            hook = self._hook(pipeline, "process_item", "item")
            if hook is not None and hasattr(pipeline, "restore_checkpoint"):
                hook = hook._replace(call=partial(_never_dropping, hook.call))
            hooks.append(hook)
        return self._pass_on(item, filter(None, hooks))

    def _pass_on(self, item: Any, hooks: Iterator[Hook]) -> Any:
        for hook in hooks:
            if (result := hook.call(item)) is item:
                continue
            if is_pending(result):
                chain = to_deferred(result).addCallback(self._checked, hook, item)
                return chain.addCallback(self._pass_on, hooks)
            item = self._checked(result, hook, item)
        return item

    def _checked(self, result: Any, hook: Hook, item: Any) -> Any:
        if isinstance(result, GeneratorType | AsyncGeneratorType | Exception):
            raise hook.wrong_result(result, _ALLOWED)
        if result is not None:
            return result
        # A forgotten `return item` is common, and must not cost the item.
        if hook.name not in self._forgetful:
            self._forgetful.add(hook.name)
            logger.warning("%s The item is passed on as it is.", hook.wrong_result(None, _ALLOWED))
        return item
