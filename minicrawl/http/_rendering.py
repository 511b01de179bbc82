"""Whether a request is for a browser, and which page of an app it names."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from minicrawl.exceptions import ConfigurationError
from minicrawl.http.request import NO_CALLBACK, Request

_WORDS = {"1": True, "true": True, "0": False, "false": False, "": False}


def default_wish(settings: Mapping[str, Any]) -> Any:
    """RENDER, which the command line gives as text."""
    wish = settings["RENDER"]
    if isinstance(wish, str) and wish.startswith("{"):
        try:
            return json.loads(wish)
        except ValueError as error:
            raise ConfigurationError(f"RENDER is no JSON object: {error}") from None
    return _WORDS.get(str(wish).lower(), wish)


def wish_of(request: Request, default: Any) -> Any:
    """False if the request is not to be rendered. RENDER is not for robots.txt or media."""
    wish = request.meta.get("render", default if request.callback is not NO_CALLBACK else None)
    return True if wish == {} else wish or False


def route_of(url: str) -> str:
    """The fragment, as ``#/teas`` or ``#!teas``, if an app's scripts choose a page by it."""
    fragment = url.partition("#")[2]
    return f"#{fragment}" if fragment.startswith(("/", "!")) and fragment.strip("/!") else ""
