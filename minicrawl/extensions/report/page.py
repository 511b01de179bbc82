"""The report as one HTML page, with no scripts and nothing to load."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from http.client import responses
from importlib.resources import files
from itertools import islice
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import Element, tostring

from minicrawl._log import hide_passwords
from minicrawl.extensions.logstats import failure_count
from minicrawl.extensions.report.charts import bar, duration, line_chart, number, strip, tag
from minicrawl.extensions.report.fields import MAX_FIELDS, ItemKind, percent
from minicrawl.extensions.report.traffic import Totals, Traffic

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

MAX_ROWS = 25
MAX_VALUE_LENGTH = 300
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_OUTCOMES = {"code": "exception", "download": "download", "export": "export", "drop": "dropped"}


def render(crawler: ICrawler, traffic: Traffic, kinds: list[ItemKind]) -> str:
    name = crawler.spider.name
    style = files("minicrawl").joinpath("templates/report.css").read_text("utf-8")
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{name}: crawl report"),
        tag("style", style),
    )
    ended = datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z")
    body = tag(
        "body",
        tag("h1", name),
        tag("p", f"Closed ({crawler.failures.close_reason}) at {ended}", class_="note"),
        _headline(crawler, traffic, kinds),
        *(tag("p", text, class_="finding") for kind in kinds for text in kind.findings.values()),
        tag("div", *_over_time(traffic), class_="pair"),
        *map(_fields, kinds),
        _failures(crawler),
        tag("div", _statuses(traffic), _hosts(traffic), class_="pair"),
        *map(_samples, kinds),
    )
    return "<!DOCTYPE html>\n" + tostring(tag("html", head, body, lang="en"), "unicode", "html")


def _headline(crawler: ICrawler, traffic: Traffic, kinds: list[ItemKind]) -> Element:
    totals = sum(traffic.periods, Totals())
    figures = {
        "duration": duration(traffic.seconds),
        "responses": f"{totals.responses:,}",
        "items": f"{sum(kind.count for kind in kinds):,}",
        "failed": f"{failure_count(crawler):,}",
        "dropped": f"{crawler.failures.counts['drop']:,}",
        "received": _size(totals.size),
        "median latency": _latency(totals),
    }
    return tag(
        "dl", *(tag("div", tag("dt", key), tag("dd", text)) for key, text in figures.items())
    )


def _over_time(traffic: Traffic) -> Iterator[Element]:
    rates: dict[str, Sequence[float | None]] = {
        "responses": traffic.rates(lambda totals: totals.responses),
        "items": traffic.rates(lambda totals: totals.items),
        "error status or no response": traffic.rates(lambda totals: totals.errors),
    }
    latencies: dict[str, Sequence[float | None]] = {
        name: [totals.latency(quantile) for totals in traffic.periods]
        for name, quantile in (("median", 0.5), ("95th percentile", 0.95))
    }
    yield line_chart("Per second", rates, traffic.period, traffic.seconds, number)
    yield line_chart("Latency", latencies, traffic.period, traffic.seconds, duration)


def _fields(kind: ItemKind) -> Element:
    rows, batches = [], kind.batches
    for name, fill in kind.fields.items():
        parts = [
            (len(batch), count / len(batch), f"{count:,} of items {batch[0]:,} to {batch[-1]:,}")
            for batch, count in zip(batches, fill.counts, strict=False)
        ]
        label = tag("mark" if name in kind.findings else "span", _cut(name))
        total = sum(fill.counts)
        rows.append(
            [label, total, tag("div", percent(total, kind.count), class_="n"), strip(parts)]
        )
    heads = ["field", "#filled", "#share", f"from item 1 to item {kind.count:,}"]
    note = f"Only the first {MAX_FIELDS} fields are followed." * (len(rows) == MAX_FIELDS)
    return _section(f"{kind.name}: fields", heads, rows, note, "fields")


def _failures(crawler: ICrawler) -> Element:
    causes = sorted(crawler.failures.causes.values(), key=lambda c: (c.kind == "drop", -c.count))
    rows = [[c.count, _OUTCOMES[c.kind], _cut(c.text), _cut(c.example or "")] for c in causes]
    return _section("Failures and drops", ["#count", "kind", "cause", "example"], *_first(rows))


def _statuses(traffic: Traffic) -> Element:
    total = traffic.statuses.total()
    rows = [
        [f"{code} {responses.get(code, '')}" if code else "no response", count, bar(count / total)]
        for code, count in traffic.statuses.most_common()
    ]
    return _section("Status codes", ["status", "#count", "share"], *_first(rows), "statuses")


def _hosts(traffic: Traffic) -> Element:
    hosts = sorted(traffic.hosts.items(), key=lambda pair: -pair[1].responses - pair[1].errors)
    rows = [
        [host or "(none)", totals.responses, totals.errors]
        + [tag("div", text, class_="n") for text in (_size(totals.size), _latency(totals))]
        for host, totals in hosts
    ]
    heads = ["host", "#responses", "#errors", "#size", "#latency"]
    return _section("Hosts", heads, *_first(rows))


def _samples(kind: ItemKind) -> Element:
    cards = []
    for place, url, item in kind.samples:
        fields = islice(item.items(), MAX_FIELDS)
        rows = (_row([_cut(str(name)), _shown(value)]) for name, value in fields)
        caption = tag("caption", f"Item {place:,}" + (f", from {_cut(url)}" if url else ""))
        cards.append(tag("table", caption, *rows, class_="sample"))
    return tag("section", tag("h2", f"{kind.name}: samples"), tag("div", *cards, class_="pair"))


def _section(
    title: str, heads: list[str], rows: Sequence[Iterable[Any]], note: str, style: str = ""
) -> Element:
    """A head that starts with ``#`` stands over numbers."""
    head = tag("tr", *(tag("th", h.lstrip("#"), class_="n" * (h[0] == "#")) for h in heads))
    table = tag("table", head, *map(_row, rows), class_=style) if rows else tag("p", "None.")
    notes = [tag("p", note, class_="note")] if note else []
    return tag("section", tag("h2", title), table, *notes)


def _row(cells: Iterable[Any]) -> Element:
    return tag(
        "tr",
        *(tag("td", f"{c:,}", class_="n") if isinstance(c, int) else tag("td", c) for c in cells),
    )


def _first(rows: Sequence[Any]) -> tuple[Sequence[Any], str]:
    return rows[:MAX_ROWS], f"And {len(rows) - MAX_ROWS:,} more." * (len(rows) > MAX_ROWS)


def _shown(value: Any) -> Element | str:
    if isinstance(value, str) and value.strip():
        return _cut(value)
    short = reprlib.Repr()
    short.maxstring = short.maxother = MAX_VALUE_LENGTH
    return tag("code", _cut(short.repr(value)))


def _cut(text: str) -> str:
    text = hide_passwords(text)  # First, or the cut could leave half a password unrecognised.
    return text if len(text) <= MAX_VALUE_LENGTH else f"{text[:MAX_VALUE_LENGTH]}…"


def _size(size: int) -> str:
    power = min((len(str(size)) - 1) // 3, 4)
    return f"{number(size / 1000**power)} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


def _latency(totals: Totals) -> str:
    median = totals.latency(0.5)
    return "none" if median is None else duration(float(f"{median:.2g}"))
