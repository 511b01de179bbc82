"""What a run is judged by: how its requests ended, and which fields its items have.

They are counted where the leases end, so the parent of workers has them all. A job carries them
over its runs and machines. They are not stats, since a project may keep none.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from minicrawl.core.checkpoint import hold_back
from minicrawl.core.events import AFTER_POST, SENT_UNDER
from minicrawl.exceptions import IgnoreRequest
from minicrawl.spidermiddlewares.httperror import HttpError

if TYPE_CHECKING:
    from minicrawl.core.lease import Lease
    from minicrawl.http import Request, Response
    from minicrawl.interfaces import ICrawler

# How a request has ended. One that was retried, redirected or left out on purpose has no outcome.
OK = "ok"
FAILED = "failed"
GONE = "gone"  # 404 or 410
RAISED = "raised"  # It arrived, and its callback failed.
FAILURES = (FAILED, GONE, RAISED)
# Redirected to one address with many other pages. The first kind is counted as OK too.
MISLED = "misled"
MISLED_DUPLICATE = "misled duplicate"
UNWRITTEN = "unwritten"  # no outcome, but an item that a feed has refused
DOUBTFUL = "doubtful"  # no outcome, but a reason why a job in Redis may lack items

FUNNEL_PAGES = 20  # So many pages that are redirected to one address count as failed.
MAX_ADDRESSES = 2000
MAX_FIELDS = 200
MAX_DEPTH = 6

_PATH_PARAMETERS = re.compile(r";\w*(?:sess|sid)\w*=[^/]*", re.I)
_has_password_field = re.compile(rb"""<input[^>]{0,500}type\s*=\s*["']?password""", re.I).search
names_a_sign_in = re.compile(
    r"log[-_]?[io]n|sign[-_]?[io]n|auth|sso|session|challenge|captcha", re.I
).search


def outcome_of(error: BaseException | None) -> str | None:
    if isinstance(error, HttpError):
        return GONE if error.response.status in (404, 410) else FAILED
    if isinstance(error, IgnoreRequest):
        return FAILED if str(error).startswith("robots.txt could not be read") else None
    return FAILED


def landing_of(request: Request, response: Response | None = None) -> tuple[str, str] | None:
    """The address at which a chain of redirects has ended, and the page that it began with."""
    page = request.meta["redirect_urls"][0]
    address, _, query = (response or request).url.partition("#")[0].partition("?")
    address = _PATH_PARAMETERS.sub("", address)
    start = urlsplit(page)
    end = urlsplit(address)
    if start.path.rstrip("/") == end.path.rstrip("/"):
        return None  # Another spelling of one page.
    has_the_name = bool(names_a_sign_in(end.netloc + end.path))
    if AFTER_POST in request.meta and not has_the_name:
        return None  # Many forms have one page for their results.
    # A sign-in form has the way back in its query, which so differs for each page.
    leads_back = start.path in unquote(query)
    if not query or (has_the_name and leads_back):
        return address, page
    if (has_the_name or leads_back) and response is not None and _has_password_field(response.body):
        return address, page
    return f"{address}?{query}", page


def is_filled(value: Any, depth: int = 0) -> bool:
    if isinstance(value, str | bytes):
        return bool(value) and not value.isspace()
    if depth < MAX_DEPTH and isinstance(value, list | tuple | set | Mapping):
        parts = value.values() if isinstance(value, Mapping) else value
        return any(is_filled(part, depth + 1) for part in parts)
    return value is not None


def fields_of(item: Any) -> Mapping[Any, Any]:
    """With None for those that its class declares and it lacks."""
    if isinstance(item, dict):
        return item
    from itemadapter import ItemAdapter

    if not ItemAdapter.is_item(item):
        return item if isinstance(item, Mapping) else {}
    adapter = ItemAdapter(item)
    return {name: adapter.get(name) for name in adapter.field_names()}


def has_value_at(value: Any, path: str) -> bool:
    """Nested fields go by dots. In a list, one member that has the value is enough."""
    if isinstance(value, list | tuple):
        return any(has_value_at(each, path) for each in value)
    fields = fields_of(value)
    if path in fields:
        return is_filled(fields[path])
    name, _, rest = path.partition(".")
    return name in fields and has_value_at(fields[name], rest)


class Funnel:
    def __init__(self) -> None:
        self.pages: set[str] = set()  # no more than are needed to tell
        self.fetched = 0  # chains whose end reached a callback, and so counted as OK
        self.dropped = 0  # and those whose end was a duplicate


class Figures:
    def __init__(self, crawler: ICrawler) -> None:
        self.run = Counter[str]()  # by outcome; "items"; UNWRITTEN; and "filled NAME"
        self.others = Counter[str]()  # the same, of a job's other runs and machines
        self.samples: dict[str, str | None] = {}  # a URL for each outcome, and "empty NAME"
        self.detours: Callable[[], Collection[str]] = tuple  # addresses that pages pass through
        self._funnels: dict[str, Funnel] = {}
        self._wide_funnels: dict[str, Funnel] = {}
        self.filled: set[Any] = set()  # fields that have had a value
        self.never_filled = Counter[str]()  # and how many items had each of the others
        self.counts_fill = False  # Few crawls ask for shares, which take a look at every value.
        self.paths: list[str] = []  # fields to be counted whether an item has them or not
        crawler.checkpoints.built_in["figures"] = _Saved(self, of_failures=False)
        crawler.checkpoints.built_in["failure figures"] = _Saved(self, of_failures=True)

    def of_this_run(self) -> Counter[str]:
        counts = self.run.copy()
        for funnel in self.funnels().values():
            counts[MISLED] += funnel.fetched
            counts[MISLED_DUPLICATE] += funnel.dropped
        return counts

    def totals(self) -> Counter[str]:
        return self.of_this_run() + self.others

    def funnels(self) -> dict[str, Funnel]:
        """The addresses at which so many pages have ended that those count as failed."""
        if not self._wide_funnels:
            return {}
        detours = {url.partition("?")[0] for url in self.detours()}
        return {
            address: funnel
            for address, funnel in self._wide_funnels.items()
            if funnel.fetched > 1 or address.partition("?")[0] not in detours
        }

    # Requests

    def count_request(self, lease: Lease) -> None:
        assert lease.outcome is not None
        self.run[lease.outcome] += 1
        if lease.outcome not in self.samples:
            self.samples[lease.outcome] = lease.url
        if lease.landing is not None and lease.outcome == OK:
            self._funnel(*lease.landing).fetched += 1

    def count_dropped_redirect(self, request: Request) -> None:
        # Under a session it is looked at again, and is sent anew if it led to the sign-in page.
        is_final = request.meta.get("redirect_urls") and SENT_UNDER not in request.meta
        landing = landing_of(request) if is_final else None
        if landing is not None:
            self._funnel(*landing).dropped += 1

    def _funnel(self, address: str, page: str) -> Funnel:
        if address not in self._funnels and len(self._funnels) >= MAX_ADDRESSES:
            ranked = sorted(self._funnels.items(), key=lambda pair: -len(pair[1].pages))
            self._funnels = dict(ranked[: MAX_ADDRESSES // 2])
        funnel = self._funnels.setdefault(address, Funnel())
        if len(funnel.pages) < FUNNEL_PAGES:
            funnel.pages.add(page)
            if len(funnel.pages) == FUNNEL_PAGES and len(self._wide_funnels) < MAX_ADDRESSES:
                self._wide_funnels[address] = funnel
                self.samples.setdefault(MISLED, min(funnel.pages))
        return funnel

    # Items

    def is_news(self, item: Any) -> bool:
        """Whether it has a field that was never filled before it."""
        fields = item if type(item) is dict else fields_of(item)
        if len(self.filled) >= MAX_FIELDS or self.filled.issuperset(fields):
            return False
        for name in fields.keys() - self.filled:
            if is_filled(fields[name]):
                self.filled.add(name)
                self.never_filled.pop(str(name), None)
            elif len(self.never_filled) < MAX_FIELDS or str(name) in self.never_filled:
                self.never_filled[str(name)] += 1
        return True

    def count_item(self, item: Any, lease: Lease) -> None:
        if self.is_news(item):
            for name in self.never_filled:
                self.samples.setdefault(f"empty {name}", lease.url)
        if not self.counts_fill:
            return
        fields = fields_of(item)
        filled = {str(n) for n, value in fields.items() if n in self.filled and is_filled(value)}
        for path in self.paths:
            if has_value_at(fields, path):
                filled.add(path)
            else:
                self.samples.setdefault(f"empty {path}", lease.url)
        # A job may scrape it again, so it counts when the feeds get it.
        hold_back(self.run.update, ["items", *(f"filled {name}" for name in filled)])

    def count_unwritten(self, url: str | None) -> None:
        self.run[UNWRITTEN] += 1
        self.samples.setdefault(UNWRITTEN, url)


class _Saved:
    """Failures are kept apart, as a job forgets them when it queues them again."""

    def __init__(self, figures: Figures, of_failures: bool) -> None:
        self._figures = figures
        self._of_failures = of_failures

    def restore_checkpoint(self, state: dict[str, Any] | None) -> None:
        if state is not None:
            self._figures.others.update(state["counts"])
            self._figures.samples.update(state["samples"])
            self._figures.filled.update(state.get("filled", ()))

    def checkpoint(self) -> dict[str, Any]:
        figures = self._figures
        state: dict[str, Any] = {
            "counts": self._own_part(figures.totals()),
            "samples": self._own_part(figures.samples),
        }
        if not self._of_failures:
            state["filled"] = sorted(name for name in figures.filled if type(name) is str)
        return state

    def _own_part(self, values: Mapping[str, Any]) -> dict[str, Any]:
        forgotten = (*FAILURES, UNWRITTEN)
        return {k: v for k, v in values.items() if (k in forgotten) == self._of_failures}

    def checkpoint_committed(self) -> None:
        """Nothing waits for that."""
