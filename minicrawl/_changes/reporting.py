"""What a crawl says of its changes: stats, warnings, and the items that were left out."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from minicrawl._changes.fields import CHANGED, NEW, UNCHANGED, advise_on_key, spell_key
from minicrawl._log import counted, printable
from minicrawl.core.events import item_unwritable

if TYPE_CHECKING:
    from minicrawl._changes.absences import Doubt
    from minicrawl._changes.comparison import Census, LeftOut
    from minicrawl._changes.history import History
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.changes")

MAX_KEY_SHOWN = 200


class KeyTrouble(ValueError):
    """An item has no key, or another item's."""


def report_keys(crawler: ICrawler, census: Census, names: list[str]) -> None:
    crawler.stats.set_value("changes/missing_key", census.missing)
    crawler.stats.set_value("changes/repeated_key", census.repeated)
    if sample := census.sample_missing:
        if census.keys:
            text = f"Left out of the changes: {counted(census.missing, 'item')} with no "
            _warn(crawler, text + " or ".join(names), sample.page)
        else:
            crawler.failures.count("run", advise_on_key(names, sample.fields), None)
    if sample := census.sample_repeated:
        assert sample.key is not None
        _warn(
            crawler,
            f"Left out of the changes: {counted(census.repeated, 'item')} with a repeated key "
            f"({spell_key(sample.key, names)[:MAX_KEY_SHOWN]} is one)",
            sample.page,
        )


def reject(crawler: ICrawler, names: list[str], item: LeftOut) -> None:
    if item.key is None:
        error = KeyTrouble(f"it has no {' or '.join(names)}, which is the key")
    else:
        error = KeyTrouble(f"another item has the key {spell_key(item.key, names)}")
    crawler.signals.send_catch_log(
        item_unwritable, item=item.fields, error=error, url=item.page, feed="--since"
    )


def report_changes(
    crawler: ICrawler, census: Census, counts: dict[str, int], doubt: Doubt, is_good: bool
) -> None:
    unchanged = max(0, census.keys - counts[NEW] - counts[CHANGED])
    for name, count in {**counts, UNCHANGED: unchanged, "in_doubt": doubt.items}.items():
        crawler.stats.set_value(f"changes/{name}", count)
    crawler.stats.set_value("changes/history_moved", False)
    if doubt.items and is_good:
        text = f"Not taken for gone: {counted(doubt.items, 'absent item')} that a failure may hide"
        if doubt.failed_page:
            text += f", such as at {doubt.failed_page}"
        elif not census.keys:
            text += ", since the run has no item at all"
        _warn(crawler, f"{text} (SINCE_GONE_AFTER limits the wait)")


def report_standstill(crawler: ICrawler, history: History, reason: str, has_tables: bool) -> None:
    why = "is bad" if crawler.failures.exit_status else f"has not finished ({reason})"
    tables = " Tables get none of them now." if has_tables else ""
    _warn(
        crawler,
        f"The run {why}, so the history in {history.folder} is as it was, and its changes will "
        f"come again.{tables}",
    )


def _warn(crawler: ICrawler, text: str, url: str | None = None) -> None:
    line = printable(f"{text}, such as at {url}" if url else text)
    crawler.failures.warnings.append(line)
    logger.warning("%s", line, extra={"spider": crawler.spider})
