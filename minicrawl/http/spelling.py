"""The address that a redirect named, which goes out as a browser would send it.

``request.url`` escapes more than a browser does, such as brackets, and a server that insists on its
own spelling would redirect without end. The spelling is kept in ``meta``, so that it lasts through
retries, jobs and workers, while fingerprints and logs know the one URL.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from minicrawl.urls import safe_url

if TYPE_CHECKING:
    from minicrawl.http import Request

SPELLING = "_url_spelling"


def keep_spelling(request: Request, url: str) -> None:
    if url == request.url:
        request.meta.pop(SPELLING, None)
    else:
        request.meta[SPELLING] = url


def url_to_send(request: Request) -> str:
    spelling: str | None = request.meta.get(SPELLING)
    # meta may have been copied to a request for another URL.
    return spelling if spelling and safe_url(spelling) == request.url else request.url
