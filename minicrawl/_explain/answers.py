"""Says from a crawl's record what became of a URL, and how the crawl came to it."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from minicrawl._explain.record import MAX_URL
from minicrawl._log import counted, hide_passwords
from minicrawl.robotstxt import forbidding_rule
from minicrawl.urls import canonical_url

MAX_EVENTS = 12
MAX_SEQUELS = 25
MAX_SIMILAR = 5
CHAIN_ENDS = 10  # Of a long chain, so many pages are shown at each end.

_ENDINGS = ("fetched", "failed", "dropped", "forbidden", "redirected")
_ORDER = {"item lost": 1, "queued": 2, "duplicate": 3, "filtered": 3}  # after the endings
_SELECT = "SELECT id, url, kind, other, facts, fingerprint FROM events WHERE"


class _Event(NamedTuple):
    id: int
    url: str
    kind: str
    other: str | None
    facts: dict[str, Any]
    fingerprint: str | None


class Answers:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._query = connection.execute

    def about(self, url: str, whole_chain: bool = False) -> Iterator[str]:
        url = hide_passwords(url[:MAX_URL])
        if not self._first("url = ?", url):
            if (twin := self._other_spelling(url)) is None:
                yield from self._never_seen(url)
                return
            yield f"The crawl knows it as {twin}"
            url = twin
        yield from self._story(url, {url})
        if len(chain := self._chain(url)) > 2 * CHAIN_ENDS + 1 and not whole_chain:
            gap = len(chain) - 2 * CHAIN_ENDS
            chain[CHAIN_ENDS:-CHAIN_ENDS] = [f"  ... {gap:,} more, which --all shows"]
        if chain:
            yield from ("", "The way there:", *chain)

    def _events(self, condition: str, *values: Any) -> Iterator[_Event]:
        for *head, facts, fingerprint in self._query(f"{_SELECT} {condition}", values):
            yield _Event._make([*head, json.loads(facts), fingerprint])

    def _first(self, condition: str, *values: Any) -> _Event | None:
        return next(self._events(f"{condition} LIMIT 1", *values), None)

    # What became of it

    def _story(self, url: str, told: set[str], before: str | None = None) -> Iterator[str]:
        """The latest event of each sort, and then the fate of the pages that they point to."""
        latest = "SELECT max(id) FROM events WHERE url = ? GROUP BY kind, facts"
        condition = f"id IN ({latest}) AND kind NOT IN ('reached', 'rules') ORDER BY id DESC"
        events = list(islice(self._events(condition, url), MAX_EVENTS))
        ended = max((event.id for event in events if event.kind in _ENDINGS), default=0)
        if ended:  # That it also served to check its host or a session is beside the point.
            events = [event for event in events if event.kind != "downloaded"]
        originals = {each.id: self._original(each) for each in events if each.kind == "duplicate"}
        # A kill can undo the queueing of a request, and leave its place to another spelling.
        was_undone = any(first and first.url != url for first in originals.values())
        sequels, was_sent = [], False
        for event in sorted(events, key=lambda event: (_ORDER.get(event.kind, 0), event.id)):
            if event.kind == "queued":
                if event.id > ended and not was_undone:
                    was_sent = True
                    yield f"Queued{_purpose(event)}, and not fetched: {self._state_of_crawl()}."
            elif event.kind not in ("duplicate", "filtered"):
                was_sent = True
                yield self._sentence(event)
                sequels.append(event.other if event.kind == "redirected" else None)
            elif not was_sent or before in (None, self._redirector(event)):
                yield self._refusal(event, first := originals.get(event.id), was_sent)
                sequels.append(first and first.url)
        for sequel in sequels:
            if sequel and sequel not in told and len(told) < MAX_SEQUELS:
                told.add(sequel)
                yield from ("", f"As for {sequel}", *self._story(sequel, told, url))

    def _sentence(self, event: _Event) -> str:
        facts = event.facts
        tries, blame = counted(facts.get("tries", 1), "try", "tries"), _blame(facts)
        match event.kind:
            case "fetched" if blame == f": HTTP status {facts['status']}":
                return f"Failed after {tries}{blame}, which its callback does not handle."
            case "fetched":
                gave = f"{counted(facts['items'], 'item')}, {counted(facts['requests'], 'request')}"
                after = f" after {tries}" if facts["tries"] > 1 else ""
                trouble = blame and f" It was cut short{blame}."
                return f"Fetched{after} with status {facts['status']}: {gave}.{trouble}"
            case "downloaded":
                return f"Downloaded with status {facts['status']}, by a component for its own use."
            case "failed":
                return f"Failed after {tries}{_blame(facts, 'in')}."
            case "redirected" if facts["reason"]:
                return f"Redirected ({facts['reason']}) to {event.other}"
            case "redirected":
                return f"Replaced by a downloader middleware with {event.other}"
            case "forbidden":
                return self._forbidden(event)
            case "item lost":
                alike = "SELECT count(*) FROM events WHERE (url, kind, facts) = "
                alike += "(SELECT url, kind, facts FROM events WHERE id = ?)"
                [[times]] = self._query(alike, [event.id])
                return f"{counted(times, 'item was', 'items were')} dropped{blame}."
        return f"Dropped{blame}."

    def _refusal(self, event: _Event, first: _Event | None, is_another: bool) -> str:
        subject = "Another request" if is_another else "The request"
        if event.kind == "filtered":
            return f"{subject}{self._origin(event)} was dropped{_blame(event.facts)}."
        dropped = f"{subject}{_purpose(event)}{self._origin(event)} was dropped as a duplicate"
        if first is None:
            return f"{dropped}, of one that this record does not hold."
        same = "the one" if first.url == event.url else f"{first.url},"
        return f"{dropped}\n  of {same} queued{_purpose(first)}{self._origin(first)}"

    def _origin(self, event: _Event) -> str:
        if event.other:
            return f" from {event.other}"
        return f" by a redirect from {url}" if (url := self._redirector(event)) else ""

    def _redirector(self, event: _Event) -> str | None:
        earlier = "url = ? AND kind = 'reached' AND id < ? ORDER BY id DESC"
        redirect = None if event.other else self._first(earlier, event.url, event.id)
        return redirect.other if redirect else None

    def _forbidden(self, event: _Event) -> str:
        earlier = "url = ? AND kind = 'rules' AND id < ? ORDER BY id DESC"
        rules, agent = self._first(earlier, event.other, event.id), event.facts["agent"]
        rule = rules and forbidding_rule(rules.facts["text"], event.url, agent)
        return f"Forbidden to {agent!r} by {event.other}{f', {rule}' if rule else ''}"

    def _original(self, duplicate: _Event) -> _Event | None:
        # A scan, since an index would slow every crawl for the sake of a rare question.
        condition = "kind = 'queued' AND fingerprint = ? ORDER BY id DESC"
        return self._first(condition, duplicate.fingerprint)

    def _state_of_crawl(self) -> str:
        opened = self._first("url = '' AND kind = 'opened' ORDER BY id DESC")
        if opened and opened.facts["shared"]:
            return "this record is one machine's, and another may have done it"
        closed = opened and self._first("url = '' AND id > ?", opened.id)
        if closed:
            return f"the crawl has ended ({closed.facts['reason']})"
        return "the crawl is running, or was killed"

    # How the crawl came to it

    def _chain(self, url: str | None) -> list[str]:
        lines: dict[str, str] = {}
        while url and url not in lines:
            event = self._first(
                "url = ? AND kind IN ('queued', 'reached', 'duplicate', 'filtered') "
                "ORDER BY kind IN ('duplicate', 'filtered'), id",
                url,
            )
            if event is None:
                lines[url] = "unknown"
                break
            how = "link" if event.other else "start" if event.facts.get("start") else "unknown"
            lines[url], url = "redirect" if event.kind == "reached" else how, event.other
        if list(lines.values()) == ["unknown"]:
            return []
        return [f"  {how:<9}{url}" for url, how in reversed(lines.items())]

    # A URL that the record does not hold

    def _starting_with(self, start: str) -> Iterator[str]:
        query = "SELECT DISTINCT url FROM events WHERE url >= ? AND url < ?"
        return (url for [url] in self._query(query, [start, start + "\U0010ffff"]))

    def _other_spelling(self, url: str) -> str | None:
        canonical, whole = canonical_url(url), url.partition("#")[0]
        # One that differs only in its fragment comes before one with the query in another order.
        near = (
            other
            for start in dict.fromkeys([whole, whole.partition("?")[0]])
            for other in self._starting_with(start)
            if other[len(start) :][:1] in "?#"
        )
        return next((other for other in near if canonical_url(other) == canonical), None)

    def _never_seen(self, url: str) -> Iterator[str]:
        yield f"Never seen: the spider made no request for it, and {self._state_of_crawl()}."
        yield "If a page links to it, either that page was not fetched, which `why PAGE` tells,"
        yield "or a selector or a rule skipped the link: `trace PAGE` lists the requests it gives."
        rest = url.partition("#")[0].partition("?")[0].partition("://")[2].removeprefix("www.")
        starts = [f"http{s}://{www}{rest.rstrip('/')}" for s in ("s", "") for www in ("", "www.")]
        similar = (other for start in starts for other in self._starting_with(start))
        if shown := [f"  {other}" for other in islice(similar, MAX_SIMILAR)]:
            yield from ("", "The crawl did see:", *shown)


def _blame(facts: dict[str, Any], preposition: str = "by") -> str:
    by = f" {preposition} {facts['by']}" if facts.get("by") else ""
    reason = " ".join(facts.get("reason", "").split()).rstrip(".")
    return f"{by}: {reason}" if reason else by


def _purpose(event: _Event) -> str:
    method, callback = event.facts["method"], str(event.facts["callback"])
    return ("" if method == "GET" else f" as a {method}") + (callback and f" for {callback}()")
