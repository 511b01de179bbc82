"""What the middleware, pipeline and extension managers share: building a chain from settings."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Callable, Mapping
from functools import wraps
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from minicrawl._components.hooks import bind_spider, can_call, in_order
from minicrawl._components.loading import build_from_crawler, load_component, qualified_name
from minicrawl._components.refusals import LeftOut
from minicrawl.exceptions import ConfigurationError, InvalidOutput, NotConfigured

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["MiddlewareManager"]

logger = logging.getLogger(__name__)

_BUILT_IN = ("minicrawl.downloadermiddlewares.", "minicrawl.spidermiddlewares.")


class Hook(NamedTuple):
    """One method of one component, ready to be called without the spider."""

    call: Callable[..., Any]
    name: str

    def wrong_result(self, result: object, allowed: str) -> InvalidOutput:
        returned = "None" if result is None else f"an object of type {type(result).__name__}"
        return InvalidOutput(f"{self.name} returned {returned}. It must return {allowed}.")


class SharesState:
    """A component that holds facts in ``crawler.shared``, however a subclass of it is built."""

    def share_state(self, crawler: ICrawler) -> None:
        raise NotImplementedError


class WaitsInHooks:
    """A component whose plain hooks may wait for a thread, when a crawl calls them."""

    @staticmethod
    def able_to_wait(call: Callable[..., Any]) -> Callable[..., Any]:
        from minicrawl._async.blocking import suspendably

        return wraps(call)(lambda *args, **kwargs: suspendably(call, *args, **kwargs))


class MiddlewareManager:
    """Holds the components that a priority dict names, lowest number first."""

    setting: ClassVar[str]
    component_name: ClassVar[str] = "component"

    from_settings = LeftOut("Use from_crawler().")
    open_spider: Any = LeftOut("Connect a receiver to the signal spider_opened.")
    close_spider: Any = LeftOut("Connect a receiver to the signal spider_closed.")

    def __init__(self, *middlewares: Any, crawler: ICrawler) -> None:
        self.crawler = crawler
        self.middlewares = middlewares
        self.places: list[int] = []  # of each in the setting's order, where some may be off

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        priorities = crawler.settings.get_component_priority_dict_with_base(cls.setting)
        built = {}
        for place, key in enumerate(in_priority_order(priorities, cls.setting)):
            component_class = load_component(key, cls.setting)
            try:
                component = build_from_crawler(component_class, crawler)
            except NotConfigured as reason:
                if reason.args:
                    logger.warning("%s is off: %s", qualified_name(component_class), reason)
                continue
            built[place] = component
            if isinstance(component, SharesState):
                component.share_state(crawler)
            if crawler.listener is not None:
                crawler.listener.built(component, priorities[key])
        names = [qualified_name(type(component)) for component in built.values()]
        logger.debug("%s: %s", cls.setting, ", ".join(names) or "none")
        manager = cls(*built.values(), crawler=crawler)
        manager.places = list(built)
        return manager

    def _hooks(self, name: str, *parameters: str) -> list[Hook]:
        hooks = (self._hook(component, name, *parameters) for component in self.middlewares)
        return [hook for hook in hooks if hook is not None]

    def _hook(self, component: object, name: str, *parameters: str) -> Hook | None:
        """Inspect a hook once, so that calling it costs no more than the call."""
        method = getattr(component, name, None)
        if method is None:
            return None
        label = f"{type(component).__name__}.{name}"
        # The built-in middlewares do without the spider, and passing it doubles the cost of a call.
        is_ours = is_built_in(component)
        call = method if is_ours else bind_spider(method, self.crawler, len(parameters))
        call = in_order(call, list(inspect.signature(method).parameters), parameters)
        if not can_call(call, *parameters):
            wanted = ", ".join(["self", *parameters])
            raise ConfigurationError(
                f"{label} has the wrong parameters. Define it as {name}({wanted}), "
                "with or without a last one called spider."
            )
        if isinstance(component, WaitsInHooks):
            call = component.able_to_wait(call)
        if self.crawler.listener is not None:
            call = self.crawler.listener.wrap_hook(component, name, call)
        return Hook(call, label)


def is_built_in(component: object) -> bool:
    return type(component).__module__.startswith(_BUILT_IN)


def in_priority_order(priorities: Mapping[Any, Any], setting: str) -> list[Any]:
    """The keys of a priority dict that are not disabled, lowest number first."""
    enabled = {key: rank for key, rank in priorities.items() if rank is not None}
    for key, rank in enabled.items():
        if not isinstance(rank, Real):
            raise ConfigurationError(
                f"{key!r} has the priority {rank!r} in {setting}. "
                "Give it a number, or None to disable it."
            )
    return sorted(enabled, key=enabled.__getitem__)


def build_component_list(compdict: Mapping[Any, Any]) -> list[Any]:
    return in_priority_order(compdict, "a dict of components")
