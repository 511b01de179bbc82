"""Requests, responses, items and exceptions as text that can be compared, and shown to anyone."""

from __future__ import annotations

import logging
import re
import reprlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from itemadapter import ItemAdapter

from minicrawl._log import hide_passwords, traceback_of
from minicrawl.http import Request, Response
from minicrawl.robotstxt import forbidding_rule

MASK = "***"

is_secret = re.compile(
    r"authoriz|cookie(?!jar)|token|secret|passw|credential|session|signature|(api|access).?key"
    r"|(?<![a-z])(auth|pass|pwd|key|sig)(?![a-z])",
    re.IGNORECASE,
).search
_QUERY_VALUE = re.compile(r"""(?<=[?&#])([^?&#=\s]+)=[^&#\s'">]+""")
_BARE_LOGIN = re.compile(r"(?<=://)[^/?#\s:@]+(:\*\*\*)?@")  # The name may be an API key.


class Value(NamedTuple):
    text: str
    digest: int  # tells values apart whose text is cut or masked


Snapshot = dict[str, Value]


class _Masker(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxdict = self.maxlist = self.maxtuple = 20

    def repr_dict(self, x: Any, level: int) -> str:
        return super().repr_dict({k: MASK if is_secret(str(k)) else x[k] for k in x}, level)

    def repr_str(self, x: str, level: int) -> str:
        return repr(_cut(masked(x)))  # Masked first, as a cut could take the @ of a password.

    def repr_instance(self, x: Any, level: int) -> str:
        if isinstance(x, Mapping) or ItemAdapter.is_item(x):
            return self.repr_dict(dict(x if isinstance(x, Mapping) else ItemAdapter(x)), level)
        return _cut(masked(_safe_repr(x)))


_show = _Masker().repr


def masked(text: str) -> str:
    """Without the logins of URLs, or query values whose names sound secret."""
    text = _BARE_LOGIN.sub(f"{MASK}@", hide_passwords(text))
    return _QUERY_VALUE.sub(lambda at: f"{at[1]}={MASK}" if is_secret(at[1]) else at[0], text)


def mask_record(record: logging.LogRecord) -> bool:
    """A filter for a log handler."""
    try:
        message = record.getMessage()
    except Exception:
        return True  # The handler reports a bad format, where a filter would raise at the caller.
    traceback = traceback_of(record)
    record.msg, record.args = masked(message), ()
    record.exc_text, record.exc_info = traceback and masked(traceback), None
    return True


def brief(thing: Any) -> str:
    """One line for what a step returned or raised."""
    if isinstance(thing, Request):
        return masked(f"{thing.method} {thing.url}")
    if isinstance(thing, Response):
        return f"{thing.status}, {len(thing.body):,} bytes"
    if isinstance(thing, BaseException):
        return masked(f"{type(thing).__name__}: {thing}".removesuffix(": "))
    return _show(thing)


def robots_rule(error: object, url: str) -> str | None:
    rules, agent = getattr(error, "robots", (None, ""))
    text = getattr(rules, "text", None)
    return forbidding_rule(text, url, agent) if text else None


def snapshot(thing: Any) -> Snapshot:
    if isinstance(thing, Request):
        callback = {"callback": getattr(thing.callback, "__name__", None)}
        names = ("url", "method", "priority", "dont_filter", "cookies", "cb_kwargs")
        meta = {key: value for key, value in thing.meta.items() if not str(key).startswith("_")}
        return _message(thing, names) | _values("meta ", meta) | _values("", callback)
    if isinstance(thing, Response):
        return _message(thing, ("url", "status")) | _values("", {"class": type(thing).__name__})
    return _values("field ", ItemAdapter(thing)) if ItemAdapter.is_item(thing) else {}


def differences(before: Snapshot, after: Snapshot) -> list[tuple[str, str | None, str | None]]:
    """What differs, with its text before and after; None where it is absent."""
    pairs = ((name, before.get(name), after.get(name)) for name in before | after)
    return [(name, old and old.text, new and new.text) for name, old, new in pairs if old != new]


def _message(message: Request | Response, names: tuple[str, ...]) -> Snapshot:
    headers = {
        name.decode("latin-1"): b", ".join(values).decode(errors="replace")
        for name, values in message.headers.items()
    }
    return (
        _values("", {name: getattr(message, name) for name in (*names, "flags")})
        | _values("header ", headers)
        | {"body": Value(f"{len(message.body):,} bytes", hash(message.body))}
    )


def _values(prefix: str, values: Mapping[Any, Any]) -> Snapshot:
    return {
        f"{prefix}{name}": Value(
            MASK if value and is_secret(str(name)) else _show(value), hash(_safe_repr(value))
        )
        for name, value in values.items()
    }


def _safe_repr(value: Any) -> str:
    try:
        return repr(value)
    except Exception:
        return f"<{type(value).__name__}>"


def _cut(text: str) -> str:
    return text if len(text) <= 200 else f"{text[:200]}..."
