"""Telling whether a subclass wrote its override with a ``spider`` parameter or without."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Any


def spider_for(method: Any, spider: object) -> list[Any]:
    """The arguments to put in the spider's place: the spider, or none."""
    return [spider] if _takes_spider(getattr(method, "__func__", method)) else []


@lru_cache(maxsize=64)
def _takes_spider(function: Callable[..., Any]) -> bool:
    return "spider" in inspect.signature(function).parameters
