"""The class of a cached response, and the attributes that a subclass adds."""

from __future__ import annotations

import logging
from functools import cache
from typing import Any

from minicrawl.core.values import Unstorable, ValueCodec
from minicrawl.http import RenderedResponse, Response, TextResponse

logger = logging.getLogger("minicrawl.extensions.httpcache")

_OF_THE_CACHE = ("cached", "stale")


def describe_class(response: Response, spider: Any) -> dict[str, Any]:
    cls = type(response)
    facts: dict[str, Any] = {"class": f"{cls.__module__}:{cls.__qualname__}"}
    if cls.__module__.startswith("minicrawl.http.") and cls is not RenderedResponse:
        return facts
    own = {
        name: value
        for name, value in response.to_dict().items()
        if name not in (*TextResponse.attributes, "_class")
    }
    own["flags"] = [flag for flag in response.flags if flag not in _OF_THE_CACHE]
    codec = ValueCodec(spider)
    facts["attributes"] = {}
    for name, value in own.items():
        try:
            facts["attributes"][name] = codec.dumps(value)
        except Unstorable as cause:
            _warn_once(f"The cache leaves out {cls.__name__}.{name}. {cause}")
    return facts


def rebuild_as_its_class(
    entry: dict[str, Any], common: dict[str, Any], spider: Any
) -> Response | None:
    """None if the entry is older than classes in the cache, or its class cannot be built."""
    if "class" not in entry:
        return None
    codec = ValueCodec(spider)
    try:
        cls = codec.find_class(entry["class"], Response)
        own = {name: codec.loads(text) for name, text in entry.get("attributes", {}).items()}
        if "encoding" in cls.attributes:
            own["encoding"] = entry["encoding"]
        # Ours knows only the class's attributes, and some responses add to them as they are built.
        has_own_way = cls.from_dict.__func__ is not vars(Response)["from_dict"].__func__
        response: Response = cls.from_dict(common | own) if has_own_way else cls(**common, **own)
    except Exception as error:
        _warn_once(f"The cache gives a plain response in place of {entry['class']}: {error}")
        return None
    return response


@cache
def _warn_once(message: str) -> None:
    logger.warning("%s", message)
