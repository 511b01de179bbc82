"""The requests that ask a failing host whether it is up."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from minicrawl.core.losses import PROBE
from minicrawl.http import Request
from minicrawl.http.request import NO_CALLBACK

if TYPE_CHECKING:
    from minicrawl.settings import BaseSettings

CHECK = "_outage_check"  # In the meta of a request for a known page.
MIN_PROBE_TIMEOUT = 5
_ROUTE_META = ("proxy", "bindaddress", "cookiejar", "download_slot", "download_verify_certificates")
_CHECK_META = (
    CHECK,
    "dont_retry",
    "dont_cache",
    "dont_redirect",
    "dont_obey_robotstxt",
    "allow_offsite",
    "dont_sign_in",
)


def known_page_request(url: str, failed: Request) -> Request:
    """It goes the same way as the request that failed."""
    meta = {key: failed.meta[key] for key in _ROUTE_META if key in failed.meta}
    meta |= dict.fromkeys(_CHECK_META, True)
    meta["retry_times"] = 1  # It is a repeat, to any middleware that treats those apart.
    headers = {"Cache-Control": "no-cache"}
    return Request(url, NO_CALLBACK, headers=headers, meta=meta, dont_filter=True)


def begin_probe(request: Request, settings: BaseSettings) -> None:
    """A host that hangs must not stretch the wait to several whole timeouts."""
    meta = request.meta
    own = meta.setdefault(PROBE, meta.get("download_timeout"))
    usual = float(own or settings.getfloat("DOWNLOAD_TIMEOUT")) or math.inf
    half_the_wait = settings.getfloat("OUTAGE_WAIT") / 2
    meta["download_timeout"] = min(usual, max(half_the_wait, MIN_PROBE_TIMEOUT))


def end_probe(request: Request) -> None:
    own = request.meta.pop(PROBE)
    request.meta.pop("download_timeout", None)
    if own is not None:
        request.meta["download_timeout"] = own
