"""Which of the history's items that this run lacks are gone, and which a failure can explain.

An *item page* gave one item and no request, and its callback never gave more. When it fails, only
its own item is in doubt. Any other page is a *list*. Items move between lists, so when one fails,
every absent item is in doubt, but for those whose own page has answered 404.

Nothing is known of a page that has never worked. It may hide what was last seen before it appeared,
but not what has been found in spite of it. So a broken link does not keep all in doubt for ever.
"""

from __future__ import annotations

import sqlite3
from typing import NamedTuple

from minicrawl._changes.visits import FAILED, NOT_FOUND, OK, SKIPPED

# A later visit makes up for a failure. One that is known only by its URL may have come from a
# pipeline while the page was still being read, so only a job's later run makes up for that.
_FAILURES = f"""
    CREATE INDEX IF NOT EXISTS visits_by_request ON visits (url, request);
    CREATE TEMP TABLE failures AS
        SELECT DISTINCT origin, url, state FROM visits AS failure
        WHERE state IN ('{FAILED}', '{SKIPPED}') AND CASE WHEN request IS NULL
            THEN NOT EXISTS (
                SELECT 1 FROM visits WHERE url = failure.url AND attempt > failure.attempt
                    AND state IN ('{OK}', '{NOT_FOUND}'))
            ELSE NOT EXISTS (
                SELECT 1 FROM visits WHERE url = failure.url AND request = failure.request
                    AND callback = failure.callback AND id > failure.id
                    AND state IN ('{OK}', '{NOT_FOUND}'))
            END;
    CREATE TEMP TABLE known_failures AS
        SELECT failures.origin, pages.origin AS page, pages.url, is_list, failing_since
            FROM failures JOIN history.pages ON pages.origin = failures.origin
        UNION SELECT failures.origin, pages.origin, pages.url, is_list, failing_since
            FROM failures JOIN history.pages ON pages.url = failures.url;
    CREATE TEMP TABLE new_failures AS
        SELECT origin, url FROM failures
        WHERE state = '{FAILED}' AND origin NOT IN (SELECT origin FROM known_failures)
            AND url NOT IN (
                SELECT failures.url FROM failures JOIN known_failures USING (origin));

    CREATE TEMP TABLE pages_in_doubt (url TEXT PRIMARY KEY) WITHOUT ROWID;
    INSERT OR IGNORE INTO pages_in_doubt
        SELECT url FROM known_failures
        UNION ALL SELECT url FROM failures
        UNION ALL SELECT page FROM scraped WHERE key IS NULL;

    CREATE TEMP TABLE pages_not_found (url TEXT PRIMARY KEY) WITHOUT ROWID;
    INSERT OR IGNORE INTO pages_not_found
        SELECT url FROM visits WHERE state = '{NOT_FOUND}'
        UNION ALL SELECT pages.url FROM visits JOIN history.pages USING (origin)
            WHERE state = '{NOT_FOUND}';
    DELETE FROM pages_not_found
        WHERE EXISTS (SELECT 1 FROM visits WHERE url = pages_not_found.url AND state = '{OK}');

    CREATE TEMP TABLE absent (key TEXT PRIMARY KEY, is_gone INTEGER, page TEXT) WITHOUT ROWID;
"""
# Items that were last seen before this run are in doubt.
_HORIZON = """
    SELECT max(run), origin FROM (
        SELECT CASE WHEN is_list THEN :run ELSE failing_since END AS run, origin FROM known_failures
        UNION ALL SELECT :run, origin FROM new_failures)
"""
_ABSENT = """
    INSERT INTO absent
        SELECT key,
            CASE WHEN NOT :is_good OR page IN pages_in_doubt THEN 0
                WHEN page IN pages_not_found THEN 1
                ELSE seen >= :horizon END,
            CASE WHEN page IN pages_in_doubt THEN page END
        FROM history.items WHERE key NOT IN (SELECT key FROM found)
"""
_REMEMBER_PAGES = (
    f"""
    REPLACE INTO history.pages
        SELECT origin, url,
            max(links > 0 OR items != 1 OR callback IN (
                SELECT callback FROM visits WHERE state = '{OK}' AND items > 1
            )) OR count(DISTINCT request) > 1,
            NULL, :run
        FROM visits WHERE state = '{OK}' GROUP BY origin
    """,
    "INSERT OR IGNORE INTO history.pages SELECT origin, url, NULL, :run, :run FROM new_failures",
    "UPDATE history.pages SET seen = :run WHERE origin IN (SELECT page FROM known_failures)",
    # A page that was not reached may still be the way to an item in doubt.
    """
    DELETE FROM history.pages
        WHERE seen < coalesce((SELECT min(seen) FROM history.items), :run)
    """,
)


class Doubt(NamedTuple):
    items: int
    failed_page: str | None


def judge_absences(
    connection: sqlite3.Connection, run: int, is_good: bool, has_blind_spot: bool
) -> Doubt:
    """Fills the table ``absent``. A blind spot is a failure that belongs to no one page."""
    connection.executescript(_FAILURES)
    [[horizon, failed_list]] = connection.execute(_HORIZON, {"run": run})
    terms = {"is_good": is_good, "horizon": run if has_blind_spot else horizon or 0}
    connection.execute(_ABSENT, terms)
    [[items, failed_page, is_behind_a_list]] = connection.execute(
        "SELECT count(*), max(page), count(*) > count(page) FROM absent WHERE NOT is_gone"
    )
    return Doubt(items, failed_list if is_behind_a_list and horizon else failed_page)


def remember_pages(connection: sqlite3.Connection, run: int) -> None:
    """Within the transaction that moves the history, once its items are in place."""
    for statement in _REMEMBER_PAGES:
        connection.execute(statement, {"run": run})
