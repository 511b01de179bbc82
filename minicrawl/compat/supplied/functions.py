"""Small helpers that subclasses of the built-in components import from beside them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from http.client import responses
from typing import Any

from minicrawl._components.hooks import names

_URI_PARAMETER = re.compile(r"%\(\w+\)[-+ #0-9.]*[a-zA-Z]")


def apply_uri_params(uri_template: str, uri_params: Mapping[str, Any]) -> str:
    """Any other percent sign stays, as in ``%20``."""
    return _URI_PARAMETER.sub(lambda found: found[0] % uri_params, uri_template)


def build_storage(
    builder: Callable[..., Any],
    uri: str,
    *args: Any,
    feed_options: Any = None,
    preargs: Iterable[Any] = (),
    **kwargs: Any,
) -> Any:
    return builder(*preargs, uri, *args, feed_options=feed_options, **kwargs)


def get_header_size(headers: Mapping[Any, Any]) -> int:
    """Of the lines as they are sent, with a line break between one name and the next."""
    lists = [(name, each) for name, each in headers.items() if isinstance(each, list | tuple)]
    lines = sum(len(name) + 2 + len(value) for name, values in lists for value in values)
    return lines + 2 * (len(headers) - 1)


def get_status_size(response_status: int) -> int:
    return len(f"HTTP/1.1 000 {responses.get(response_status, '')}\r\n")


def regex(x: Any) -> Any:
    return re.compile(x) if isinstance(x, str) else x


def wrap_loader_context(function: Callable[..., Any], context: Any) -> Callable[..., Any]:
    takes_it = names(function, "loader_context")
    return partial(function, loader_context=context) if takes_it else function


def obsolete_setter(setter: Any, attrname: str) -> Callable[[Any, Any], None]:
    def refuse(self: Any, value: Any) -> None:
        owner = type(self).__name__
        raise AttributeError(f"{owner}.{attrname} cannot be changed. Use {owner}.replace().")

    return refuse
