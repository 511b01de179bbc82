from __future__ import annotations

import hashlib
from collections.abc import Iterable
from typing import Any

from w3lib.http import basic_auth_header

from minicrawl.http import Request
from minicrawl.urls import canonical_url
from minicrawl.utils.request import *


def request_fingerprint(
    request: Request, include_headers: Iterable[Any] | None = None, keep_fragments: bool = False
) -> str:
    """The hex digest that old caches and databases hold; not that of ``fingerprint()``."""
    parts = [request.method.encode(), canonical_url(request.url, keep_fragments).encode()]
    parts.append(request.body)
    for name in sorted(include_headers or ()):
        if name in request.headers:
            parts += [request.headers.normkey(name).lower(), *request.headers.getlist(name)]
    return hashlib.sha1(b"".join(parts), usedforsecurity=False).hexdigest()


def request_authenticate(request: Request, username: str, password: str) -> None:
    request.headers["Authorization"] = basic_auth_header(username, password)
