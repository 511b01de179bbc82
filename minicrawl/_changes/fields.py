"""What identifies an item, and in which fields two items differ."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, time
from decimal import Decimal
from json.encoder import encode_basestring_ascii
from typing import Any, NamedTuple
from unicodedata import normalize

from minicrawl.exporters.values import ScrapyJSONEncoder, as_mapping

NEW = "new"
CHANGED = "changed"
GONE = "gone"
UNCHANGED = "unchanged"

MAX_FIELDS_NAMED = 20
MAX_PATHS_IN_SQL = 100

Equality = Callable[[Any, Any], bool]

_is_plain_path = re.compile(r"[\w -]+(\.[\w -]+)*", re.ASCII).fullmatch
_as_json = ScrapyJSONEncoder(sort_keys=True, allow_nan=False).encode


class Difference(NamedTuple):
    field: str
    old: Any
    new: Any


def split_names(given: Iterable[Any]) -> list[str]:
    """Names may come one by one, or with commas between them."""
    names = (name.strip() for each in given for name in str(each).split(","))
    return list(dict.fromkeys(filter(None, names)))


def value_at(fields: Mapping[Any, Any], path: str) -> Any:
    """Nested fields go by dots."""
    if path in fields:
        return fields[path]
    name, _, rest = path.partition(".")
    inner = as_mapping(fields[name]) if name in fields else None
    return None if inner is None else value_at(inner, rest)


def key_of(fields: Mapping[Any, Any], names: list[str]) -> str | None:
    """The same for 7 and for "7". A key of several fields needs a value in one of them."""
    parts = [_as_text(value_at(fields, name)) for name in names]
    return f"[{', '.join(map(encode_basestring_ascii, parts))}]" if any(parts) else None


def spell_key(key: str, names: list[str]) -> str:
    parts = zip(names, json.loads(key), strict=True)
    return " ".join(f"{name}={_quoted_if_unclear(text)}" for name, text in parts)


def advise_on_key(names: list[str], fields: Iterable[Any]) -> str:
    known = [str(name) for name in fields]
    more = ", ..." if len(known) > MAX_FIELDS_NAMED else ""
    return (
        f"no item has a value in {' or '.join(names)}. Give --key a field that tells the items "
        f"apart; one of them has {', '.join(known[:MAX_FIELDS_NAMED]) or 'no field'}{more}"
    )


def _quoted_if_unclear(text: str) -> str:
    is_clear = text.isprintable() and " " not in text
    return text if is_clear else json.dumps(text, ensure_ascii=False)


def _as_text(value: Any) -> str:
    if type(value) is str:
        return normalize("NFC", value.strip())
    if type(value) is int:
        return str(value)
    if isinstance(value, float | Decimal) and str(value).endswith(".0"):
        return str(value).removesuffix(".0")  # A spreadsheet has no whole numbers.
    if isinstance(value, date | time):
        return value.isoformat()
    text = _as_json(value)
    plain = json.loads(text)
    if isinstance(plain, list) and len(plain) == 1:  # As an item loader leaves it.
        return _as_text(plain[0])
    if plain is None or plain in ([], {}):
        return ""
    return plain.strip() if isinstance(plain, str) else text


def are_equal(old: Any, new: Any) -> bool:
    return bool(old == new) and isinstance(old, bool) == isinstance(new, bool)


class Comparer:
    """A field that is absent is the same as one that is None. The order of fields is no matter."""

    def __init__(self, ignored: Iterable[str], equality: Equality = are_equal) -> None:
        self._ignored = frozenset(ignored)
        self._equality = equality

    def differ(self, old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
        return any(self.differences(old, new))

    def surely_same(self, old: str, new: str) -> str:
        """SQL for two columns of JSON, which spares most items a comparison in Python."""
        plain = sorted(filter(_is_plain_path, self._ignored))[:MAX_PATHS_IN_SQL]
        quoted = (path.replace(".", '"."') for path in plain)
        paths = "".join(f""", '$."{path}"'""" for path in quoted)
        return f"({old} = {new} OR json_remove({old}{paths}) = json_remove({new}{paths}))"

    def differences(
        self, old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = ""
    ) -> Iterator[Difference]:
        for name in {**old, **new}:
            path = f"{prefix}{name}"
            if path in self._ignored:
                continue
            before = old.get(name)
            after = new.get(name)
            if isinstance(before, dict) and isinstance(after, dict):
                yield from self.differences(before, after, f"{path}.")
            elif not self._are_same(before, after, path):
                yield Difference(path, before, after)

    def _are_same(self, old: Any, new: Any, path: str) -> bool:
        if isinstance(old, list) and isinstance(new, list):
            pairs = zip(old, new, strict=False)
            return len(old) == len(new) and all(self._are_same(a, b, path) for a, b in pairs)
        if isinstance(old, dict) and isinstance(new, dict):
            return not any(self.differences(old, new, f"{path}."))
        return self._equality(old, new)
