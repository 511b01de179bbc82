"""Items and other values as JSON text, and back.

What JSON lacks is written as ``{"$": kind, "v": content}``. Reading runs no code that the text
chooses: a class is only looked up in the spider's own package or among loaded modules, must be
of the kind that was written, and is filled in without calling its constructor.
"""

from __future__ import annotations

import json
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import reduce
from importlib import import_module
from pathlib import Path, PurePath
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from minicrawl.http import Headers
from minicrawl.link import Link
from minicrawl.spiders._output import is_item

PLAIN = frozenset({str, int, float, bool, type(None)})
_COLLECTIONS: dict[str, Any] = {each.__name__: each for each in (tuple, set, frozenset, deque)}
_MAPPINGS: dict[str, Any] = {each.__name__: each for each in (dict, OrderedDict, Counter)}
_FACTORIES: dict[str, Any] = {each.__name__: each for each in (list, set, dict, int, float, str)}


def _write_datetime(value: datetime) -> list[Any]:
    return [value.isoformat(), getattr(value.tzinfo, "key", None)]


def _read_datetime(content: list[Any]) -> datetime:
    value = datetime.fromisoformat(content[0])
    return value.astimezone(ZoneInfo(content[1])) if content[1] else value


# By kind: the class, how to write it, and how to read it. A subclass comes before its base.
_SCALARS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "bytes": (bytes, lambda value: value.decode("latin-1"), lambda text: text.encode("latin-1")),
    "datetime": (datetime, _write_datetime, _read_datetime),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "timedelta": (
        timedelta,
        lambda t: [t.days, t.seconds, t.microseconds],
        lambda t: timedelta(*t),
    ),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "path": (PurePath, str, Path),
    "link": (Link, lambda a: [a.url, a.text, a.fragment, a.nofollow], lambda a: Link(*a)),
    "headers": (
        Headers,
        lambda headers: [[part.decode("latin-1") for part in line] for line in headers.to_pairs()],
        lambda lines: Headers.from_pairs(
            (name.encode("latin-1"), value.encode("latin-1")) for name, value in lines
        ),
    ),
}


class Unstorable(TypeError):
    """A value has no written form. The message names it and gives the fix."""


class ValueCodec:
    def __init__(self, spider: Any) -> None:
        self._package = type(spider).__module__.partition(".")[0]
        self._to_text = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
        self.loads: Callable[[str], Any] = json.JSONDecoder(object_hook=self._read).decode

    def dumps(self, value: Any) -> str:
        try:
            return self._to_text(self._write(value))
        except RecursionError:
            raise Unstorable("A value contains itself. Keep an id in its place.") from None

    def _write(self, value: Any) -> Any:
        cls, write = type(value), self._write
        if cls in PLAIN:
            return value
        if cls is list:
            return [each if type(each) in PLAIN else write(each) for each in value]
        if cls is dict and "$" not in value and all(type(key) is str for key in value):
            return {key: v if type(v) in PLAIN else write(v) for key, v in value.items()}
        if isinstance(value, str) and not isinstance(value, Enum):
            return str(value)
        kind, content = self._write_special(value)
        return {"$": kind, "v": content}

    def _write_special(self, value: Any) -> tuple[str, Any]:
        cls, write = type(value), self._write
        if _COLLECTIONS.get(cls.__name__) is cls and getattr(value, "maxlen", None) is None:
            return cls.__name__, write(list(value))
        if _MAPPINGS.get(cls.__name__) is cls:
            return cls.__name__, self._write_pairs(value)
        if cls is defaultdict and value.default_factory in _FACTORIES.values():
            return "defaultdict", [value.default_factory.__name__, self._write_pairs(value)]
        if isinstance(value, Enum):
            return "enum", [self._name_of(cls), write(value.value)]
        if isinstance(value, tuple) and hasattr(cls, "_fields"):
            return "namedtuple", [self._name_of(cls), write(list(value))]
        for kind, (base, write_scalar, _) in _SCALARS.items():
            if isinstance(value, base):
                return kind, write_scalar(value)
        if is_item(value) and not isinstance(value, defaultdict):
            from itemadapter import ItemAdapter

            return "item", [self._name_of(cls), self._write_pairs(ItemAdapter(value))]
        raise Unstorable(
            f"It holds an object of type {cls.__name__}. Use text, numbers, bytes, dates, "
            "decimals, items, and lists, tuples, sets and dicts of those."
        )

    def _write_pairs(self, mapping: Any) -> list[list[Any]]:
        return [[self._write(key), self._write(value)] for key, value in mapping.items()]

    def _name_of(self, cls: type) -> str:
        if "<locals>" in cls.__qualname__ or cls.__module__ not in sys.modules:
            raise Unstorable(f"Define the class {cls.__name__} at the top level of a module.")
        return f"{cls.__module__}:{cls.__qualname__}"

    def _read(self, written: dict[str, Any]) -> Any:
        if "$" not in written:
            return written
        kind, content = written["$"], written["v"]
        if kind in _SCALARS:
            return _SCALARS[kind][2](content)
        if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](content)
        if kind in _MAPPINGS:
            return _MAPPINGS[kind](dict(content))
        name, inner = content
        if kind == "defaultdict":
            return defaultdict(_FACTORIES[name], inner)
        if kind == "enum":
            return self.find_class(name, Enum)(inner)
        if kind == "namedtuple":
            return tuple.__new__(self.find_class(name, tuple), inner)
        return _make_item(self.find_class(name, object), dict(inner))

    def find_class(self, name: str, base: type) -> Any:
        module_name, _, path = name.partition(":")
        is_ours = module_name.partition(".")[0] == self._package
        if is_ours or module_name.startswith("minicrawl.http."):
            import_module(module_name)
        module = sys.modules.get(module_name)
        cls = reduce(lambda holder, part: getattr(holder, part, None), path.split("."), module)
        if not (isinstance(cls, type) and issubclass(cls, base)):
            raise ValueError(f"There is no class {name}. Import its module in the spider's file.")
        return cls


def _make_item(cls: Any, fields: dict[str, Any]) -> Any:
    from itemadapter import ItemAdapter

    if not ItemAdapter.is_item_class(cls):
        raise ValueError(f"{cls.__name__} is not an item class.")
    if hasattr(cls, "model_construct"):  # pydantic
        return cls.model_construct(**fields)
    item = cls.__new__(cls)
    if isinstance(item, dict):
        item.update(fields)
    elif hasattr(cls, "fields") and hasattr(cls, "__setitem__"):  # Item
        object.__setattr__(item, "_values", fields)
    else:
        for name, value in fields.items():
            object.__setattr__(item, name, value)
    return item
