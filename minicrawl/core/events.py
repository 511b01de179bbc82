"""How the engine and the managers tell a listener what happens. With none, that costs nothing."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from minicrawl.core.lease import Lease
    from minicrawl.http import Request

Call = Callable[..., Any]

AFTER_POST = "_after_post"  # In the meta of a redirect whose chain began with a form.
TAKES_NO_TURN = "_takes_no_turn"  # In meta: a part of a page, which has had its host's turn.
IS_A_GUESS = "_is_a_guess"  # In meta: a file that is looked for, and may well not exist.
SIGNS_IN = "_signs_in"  # In meta: a request of open_session().
SENT_UNDER = "_session_id"  # In meta: the session that a request went out under.
RETRY_COUNTERS = ("retry_times", "proxy_retry_times", "_proxies_tried")  # in meta

# Signals between built-in components.
replacement_dropped = object()  # request: a retry or redirect that the scheduler has refused
lease_scraped = object()  # lease: this process has run its callback or errback, or had none to run
item_rejected = object()  # reject: as core/rejects.py describes one
item_unwritable = object()  # item, error, url, feed: an output has left the item out
fingerprints_lost = object()  # The job may have forgotten some, so copies of them must go.


class Listener:
    """What ``crawler.listener`` holds. It is set before the components are built.

    A ``wrap_`` method is given a function, and returns what is to be called in its place.
    """

    is_behind = False  # While it is, the engine sends no more requests.

    # By URL, the callback of each duplicate that it need not hear of again. Most links are those.
    known_duplicates: Mapping[str, object] = {}

    def built(self, component: object, priority: float) -> None:
        """A manager has built one of its chain."""

    def wrap_hook(self, component: object, name: str, call: Call) -> Call:
        return call

    def wrap_stream_hook(self, component: object, name: str, run: Call) -> Call:
        """For a hook that filters a stream: ``run`` takes that, and any response."""
        return run

    def wrap_transfer(self, transfer: Call) -> Call:
        """What a request meets after the last downloader middleware."""
        return transfer

    def wrap_download(self, download: Call) -> Call:
        """A download that goes past the scheduler and the spider."""
        return download

    def wrap_callback(self, lease: Lease, call: Call) -> Call:
        """``call`` takes a response for the callback, or a failure for the errback."""
        return call

    def filtered(self, middleware: object, request: Request, response: Any) -> None:
        """A built-in spider middleware has kept a request back."""

    def refused(self, request: Request, origin: Lease | None, error: BaseException) -> None:
        """A receiver of ``request_scheduled`` has raised ``IgnoreRequest``."""

    def scheduled(self, request: Request, origin: Lease | None, accepted: bool) -> None:
        """The scheduler has answered. A retry or a redirect has no origin."""

    def downloaded(self, request: Request, result: Any) -> None:
        """The downloader has given a response, a request or a failure."""

    def scraped(self, lease: Lease) -> None:
        """This process has run a callback or errback, and taken all its output."""
