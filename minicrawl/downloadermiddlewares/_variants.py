"""Keeps apart the cached responses of one URL that ``Vary`` says depend on the request's headers.

A stored response carries a digest of those headers in a header of its own, which any storage
keeps. The first variant is stored under the request itself, and the others under that digest.
"""

from __future__ import annotations

from hashlib import sha256
from typing import TYPE_CHECKING

from minicrawl.urls import host_of

if TYPE_CHECKING:
    from minicrawl.http import Request, Response

_MARK = b"X-Minicrawl-Variant"


def varies(response: Response) -> bool:
    return bool(_names(response))


def variant_of(response: Response, request: Request) -> str:
    """A digest, since the headers may be cookies and passwords."""
    values = [
        (name, [part.strip() for part in b",".join(request.headers.getlist(name)).split(b",")])
        for name in _names(response)
    ]
    return sha256(ascii((host_of(request.url), values)).encode()).hexdigest()[:32]


def suits(stored: Response, request: Request) -> bool | None:
    """None if there is no telling: an earlier release, or another policy, has stored it."""
    mark = stored.headers.get(_MARK)
    if mark is not None:
        return bool(mark == variant_of(stored, request).encode())
    # Whichever coding it has is undone later.
    return True if _names(stored) in ([], [b"accept-encoding"]) else None


def marked(response: Response, request: Request) -> Response:
    headers = response.headers.copy()
    headers[_MARK] = variant_of(response, request)
    return response.replace(headers=headers)


def unmarked(stored: Response) -> Response:
    stored.headers.pop(_MARK, None)
    return stored


def _names(response: Response) -> list[bytes]:
    listed = b",".join(response.headers.getlist(b"Vary")).lower().split(b",")
    return sorted({name.strip() for name in listed} - {b"", b"*"})
