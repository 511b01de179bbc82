"""How a user's hook is called: with the spider or without, and with which other arguments.

Scrapy's signatures have changed over the years, and code of every age has to run. So a hook's own
parameters decide what it is given. What it gives back, plain or to be awaited, goes through
``to_deferred``.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from inspect import Parameter, isfunction, signature
from typing import Any


def bind_spider(
    method: Callable[..., Any], crawler: Any, arity: int | None = None
) -> Callable[..., Any]:
    """Supply the spider to a method that takes it, by name or after ``arity`` other arguments."""
    parameters = signature(method).parameters
    if "spider" in parameters and parameters["spider"].kind is not Parameter.POSITIONAL_ONLY:
        if not _is_required(parameters["spider"]) and _overrides_one_without_spider(method):
            return method
        return partial(method, spider=crawler.spider)
    is_open_ended = any(each.kind is each.VAR_POSITIONAL for each in parameters.values())
    extra = [] if arity is None else list(parameters.values())[arity:]
    if is_open_ended or (len(extra) == 1 and _is_required(extra[0])):
        return lambda *args, **kwargs: method(*args, crawler.spider, **kwargs)
    return method


def spider_for(method: Callable[..., Any], spider: object) -> list[Any]:
    """The arguments to put in the spider's place in a call of an override: the spider, or none."""
    return [spider] if names(method, "spider") else []


def with_item(method: Callable[..., Any], item: Any) -> Callable[..., Any]:
    """Supply ``item`` to a method, unless it was written before there was such a parameter."""
    return partial(method, item=item) if accepts(method, "item") else method


def in_order(call: Callable[..., Any], own: list[str], wanted: tuple[str, ...]) -> Any:
    """The right names in another order work in Scrapy, since it passes keywords."""
    if set(own) - {"spider"} != set(wanted) or tuple(own[: len(wanted)]) == wanted:
        return call
    return lambda *args: call(**dict(zip(wanted, args, strict=True)))


def can_call(function: Any, *arguments: Any) -> bool:
    """Whether this is something to call, and those arguments are enough for it."""
    try:
        signature(function).bind(*arguments)
    except (TypeError, ValueError):
        return False
    return True


def names(function: Callable[..., Any], parameter: str) -> bool:
    return parameter in _kinds(getattr(function, "__func__", function))


def accepts(function: Callable[..., Any], keyword: str) -> bool:
    kinds = _kinds(getattr(function, "__func__", function))
    return keyword in kinds or Parameter.VAR_KEYWORD in kinds.values()


def keywords_of(function: Callable[..., Any]) -> tuple[str, ...] | None:
    """The arguments that a function asks for; None if it takes all."""
    parameters = signature(function).parameters
    takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return None if takes_all else tuple(parameters)


@lru_cache(128)
def _kinds(function: Callable[..., Any]) -> dict[str, Any]:
    return {name: each.kind for name, each in signature(function).parameters.items()}


def _overrides_one_without_spider(method: Callable[..., Any]) -> bool:
    """Code for several releases of Scrapy hands the spider on to its base whenever it gets one."""
    name = getattr(method, "__name__", "")
    inherited = (vars(cls).get(name) for cls in type(getattr(method, "__self__", None)).__mro__)
    return any(isfunction(each) and not accepts(each, "spider") for each in inherited)


def _is_required(parameter: Parameter) -> bool:
    return parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD
