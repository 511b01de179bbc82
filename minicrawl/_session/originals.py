"""A request as the spider gave it, kept in its meta through redirects and retries."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from minicrawl.core.events import SENT_UNDER as SENT_UNDER
from minicrawl.downloadermiddlewares._detours import ADMITTED, EXEMPT

if TYPE_CHECKING:
    from minicrawl.core.events import SENT_UNDER as SENT_UNDER
from minicrawl.http import Request

ORIGINAL = "_session_original"
HAS_EXPIRED = "_session_expired"  # how many times
PROBE = "_session_probe"  # the chain of redirects, up to the hop that the duplicate filter dropped

_OF_THE_CHAIN = ("redirect_urls", "redirect_reasons", "redirect_times", "redirect_ttl")


def remember(request: Request, session_id: str) -> None:
    meta = request.meta
    if ORIGINAL not in meta:
        meta[ORIGINAL] = {
            "url": request.url,
            "method": request.method,
            "body": request.body,
            "headers": request.headers.copy(),
            "cookies": request.cookies,
            "priority": request.priority,
            "dont_filter": request.dont_filter,
        }
    meta[SENT_UNDER] = session_id


def forget(request: Request) -> None:
    """Callbacks pass their meta on to new requests."""
    for key in (ORIGINAL, SENT_UNDER, HAS_EXPIRED, PROBE, ADMITTED):
        request.meta.pop(key, None)


def again(request: Request, **more: Any) -> Request:
    """The original, past the duplicate filter as far as it got the last time."""
    original = request.meta[ORIGINAL]
    meta = _without(request, SENT_UNDER, PROBE, *_OF_THE_CHAIN) | more
    way = [*request.meta.get("redirect_urls", ()), request.url]
    admitted = request.meta[PROBE][:-1] if PROBE in request.meta else way
    meta[ADMITTED] = list(dict.fromkeys([*meta.get(ADMITTED, ()), *admitted]))
    meta[EXEMPT] = not original["dont_filter"]
    # Ahead of the rest, since its answer shows whether the sign-in has worked.
    changes = {"dont_filter": True, "priority": original["priority"] + 1, "meta": meta}
    return request.replace(**(original | changes))


def as_probe(dropped: Request) -> Request:
    way = [*dropped.meta["redirect_urls"], dropped.url]
    return dropped.replace(dont_filter=True, meta=_without(dropped, EXEMPT) | {PROBE: way})


def as_duplicate(probe: Request) -> Request:
    """For the duplicate filter to drop after all, which ends it without a failure."""
    meta = _without(probe, ORIGINAL, SENT_UNDER, HAS_EXPIRED, PROBE, *_OF_THE_CHAIN)
    return probe.replace(url=probe.meta[PROBE][-1], dont_filter=False, meta=meta)


def _without(request: Request, *keys: str) -> dict[str, Any]:
    return {key: value for key, value in request.meta.items() if key not in keys}
