"""Requests, items and other values as JSON text, and back.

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
from json.encoder import encode_basestring_ascii as _quoted
from pathlib import Path, PurePath
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from minicrawl.core.slots import HostKey
from minicrawl.http import Headers, Request
from minicrawl.http.request import _method_name
from minicrawl.link import Link
from minicrawl.spidermiddlewares.referrerpolicies import ReferrerPolicy
from minicrawl.spiders._output import is_item

_PLAIN = frozenset({str, int, float, bool, type(None)})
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


def is_flat(request: Request) -> bool:
    """Whether it is a bare GET that holds nothing which could be changed or shared."""
    if type(request) is not Request or request.method != "GET" or request._encoding != "utf-8":
        return False
    if request._body or request._cookies or request._flags or request._cb_kwargs or vars(request):
        return False
    for key, value in (request._meta or {}).items():
        if type(value) not in _PLAIN or type(key) is not str or key == "$":
            return False
    return True


class Unstorable(TypeError):
    """A value has no written form. The message names it and gives the fix."""


class Codec:
    """Callbacks are written as the names of the spider's methods."""

    def __init__(self, spider: Any) -> None:
        self._spider = spider
        self._package = type(spider).__module__.partition(".")[0]
        self._to_text = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
        self.loads: Callable[[str], Any] = json.JSONDecoder(object_hook=self._read).decode

    def dumps_flat(self, request: Request) -> str:
        """The same as ``dumps``, for a request that ``is_flat``, at a third of the cost."""
        text = f'{{"$":"request","v":{{"url":{_quoted(request._url)}'
        if request.callback is not None:
            text += f',"callback":{_quoted(self._name_of_method(request.callback))}'
        if request.errback is not None:
            text += f',"errback":{_quoted(self._name_of_method(request.errback))}'
        if request._headers:
            lines = [
                f"[{_quoted(name.decode('latin-1'))},{_quoted(value.decode('latin-1'))}]"
                for name, value in request._headers.to_pairs()
            ]
            text += f',"headers":{{"$":"headers","v":[{",".join(lines)}]}}'
        if request._meta:
            members = [
                f"{_quoted(key)}:{value if type(value) is int else self._to_text(value)}"
                for key, value in request._meta.items()
            ]
            text += f',"meta":{{{",".join(members)}}}'
        if request.priority:
            text += f',"priority":{request.priority:d}'
        return text + (',"dont_filter":true}}' if request.dont_filter else "}}")

    def dumps(self, value: Any) -> str:
        try:
            return self._to_text(self._write(value))
        except RecursionError:
            raise Unstorable("A value contains itself. Keep an id in its place.") from None

    def _write(self, value: Any) -> Any:
        cls, write = type(value), self._write
        if cls in _PLAIN:
            return value
        if cls is list:
            return [each if type(each) in _PLAIN else write(each) for each in value]
        if cls is dict and "$" not in value and all(type(key) is str for key in value):
            return {key: v if type(v) in _PLAIN else write(v) for key, v in value.items()}
        if isinstance(value, str) and not isinstance(value, Enum):
            return str(value)
        kind, content = self._write_special(value)
        return {"$": kind, "v": content}

    def _write_special(self, value: Any) -> tuple[str, Any]:
        cls, write = type(value), self._write
        if isinstance(value, Request):
            return "request", self._write_request(value)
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

    def _write_request(self, request: Request) -> dict[str, Any]:
        """Only what differs from the defaults. Its slots are read, as properties fill them in."""
        content: dict[str, Any] = {"url": str(request._url)}
        for role, method in (("callback", request.callback), ("errback", request.errback)):
            if method is not None:
                content[role] = self._name_of_method(method)
        meta = request._meta
        if meta and type(meta.get("download_slot")) is HostKey:
            meta = {key: value for key, value in meta.items() if key != "download_slot"}
        fields = {
            "method": request.method != "GET" and request.method,
            "headers": request._headers,
            "body": request._body,
            "cookies": request._cookies,
            "meta": meta,
            "encoding": request._encoding != "utf-8" and request._encoding,
            "priority": request.priority,
            "dont_filter": request.dont_filter,
            "flags": request._flags,
            "cb_kwargs": request._cb_kwargs,
        }
        for name, value in fields.items():
            if value:
                content[name] = self._write(value)
        extra = dict(vars(request))
        if type(request) is not Request:
            content["class"] = self._name_of(type(request))
            for cls in type(request).__mro__[: type(request).__mro__.index(Request)]:
                slots = vars(cls).get("__slots__", ())
                extra |= {name: getattr(request, name) for name in slots if hasattr(request, name)}
        if extra:
            content["extra"] = self._write(extra)
        return content

    def _name_of_method(self, method: Any) -> str:
        try:
            return _method_name(self._spider, method)
        except ValueError:
            raise Unstorable(
                "Its callback or errback is not a method of the spider. "
                "Make it one, and pass values to it in cb_kwargs."
            ) from None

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
        if kind == "request":
            return self._read_request(content)
        if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](content)
        if kind in _MAPPINGS:
            return _MAPPINGS[kind](dict(content))
        name, inner = content
        if kind == "defaultdict":
            return defaultdict(_FACTORIES[name], inner)
        if kind == "enum":
            return self._find_class(name, Enum)(inner)
        if kind == "namedtuple":
            return tuple.__new__(self._find_class(name, tuple), inner)
        return _make_item(self._find_class(name, object), dict(inner))

    def _read_request(self, fields: dict[str, Any]) -> Request:
        cls = self._find_class(fields.pop("class"), Request) if "class" in fields else Request
        extra = fields.pop("extra", {})
        for role in ("callback", "errback"):
            if role in fields:
                name = fields[role]
                method = fields[role] = getattr(self._spider, name, None)
                if not hasattr(method, "__func__") or name.endswith("__"):
                    raise ValueError(f"The spider no longer has a method called {name}.")
        request: Request = cls.__new__(cls)
        Request.__init__(request, **fields)
        for name, value in extra.items():
            object.__setattr__(request, name, value)
        if "." in (policy := str(request.meta.get("referrer_policy"))):
            # The one key of meta that names something to import.
            self._find_class(":".join(str(policy).rsplit(".", 1)), ReferrerPolicy)
        return request

    def _find_class(self, name: str, base: type) -> Any:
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
