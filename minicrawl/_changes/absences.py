"""Which of the history's items that this run lacks are gone, and which a failure can explain.

An *item page* gave one item and no request, and a *step* gave one request and no item, from a
callback that never gave more. When one fails, only the item that it leads to is in doubt. Any other
page is a *list*. Items move between lists, so when one fails, every absent item is in doubt, but
for those whose own page has answered 404.

Some trouble may well last for ever: a link that has never worked, or a list that is kept back,
blank or diverted. That hides what was last seen before it began, but not what has been found in
spite of it. So it does not keep all in doubt for ever.

A list that no longer gives anything is empty, if it looks as it did. Otherwise it is *barren*, and
may be an apology. For one run, that hides what has been seen since the list last worked. It hides
nothing older, or a site where some list is barren every night would never lose an item.
"""

from __future__ import annotations

import sqlite3
from typing import NamedTuple

from minicrawl._changes.visits import FAILED, FILTERED, NOT_FOUND, OK, SKIPPED, UNSOUND

# A later visit makes up for a failure. One that is known only by its URL may have come from a
# pipeline while the page was still being read, so only a job's later run makes up for that.
_FAILURES = (
    "CREATE INDEX IF NOT EXISTS visits_by_request ON visits (url, request)",
    f"""
    CREATE TEMP TABLE failures AS
        SELECT DISTINCT origin, url, state FROM visits AS failure
        WHERE state IN ('{FAILED}', '{UNSOUND}', '{SKIPPED}') AND CASE WHEN request IS NULL
            THEN NOT EXISTS (
                SELECT 1 FROM visits WHERE url = failure.url AND attempt > failure.attempt
                    AND state IN ('{OK}', '{NOT_FOUND}'))
            ELSE NOT EXISTS (
                SELECT 1 FROM visits WHERE url = failure.url AND request = failure.request
                    AND callback = failure.callback AND id > failure.id
                    AND state IN ('{OK}', '{NOT_FOUND}'))
            END
    """,
    f"""
    INSERT INTO failures
        SELECT DISTINCT origin, url, '{SKIPPED}' FROM visits
        WHERE state = '{FILTERED}'
            AND url NOT IN (SELECT url FROM visits WHERE state != '{FILTERED}')
            AND url NOT IN (SELECT origin FROM visits WHERE origin != url)
    """,
    # Pages that seem to have worked, but not as the history knows them.
    "CREATE TEMP TABLE suspects (origin TEXT PRIMARY KEY, is_barren INTEGER) WITHOUT ROWID",
    f"""
    INSERT OR IGNORE INTO suspects
        SELECT origin, 0 FROM visits JOIN history.pages USING (origin)
        WHERE visits.is_diverted AND NOT pages.is_diverted AND (is_list OR NOT items)
            AND state != '{NOT_FOUND}'
    """,
    f"""
    INSERT OR IGNORE INTO suspects
        SELECT origin, 1 FROM visits JOIN history.pages USING (origin)
        WHERE state = '{OK}' AND is_list AND coalesce(barren_in, :run) = :run
            AND origin IN (SELECT origin FROM visits WHERE state = '{OK}' AND links + items = 0)
        GROUP BY origin
        HAVING count(DISTINCT CASE WHEN links + items THEN request END) < fruitful_requests
            AND max(links + items = 0 AND visits.look != pages.look)
    """,
    f"""
    INSERT INTO failures
        SELECT origin, url, '{SKIPPED}' FROM suspects JOIN history.pages USING (origin)
    """,
)
# The failures that the history knows, and the steps behind them; and those that are new.
_CONSEQUENCES = (
    """
    CREATE TEMP TABLE known_failures AS
        WITH RECURSIVE behind (origin, state, page) AS (
            SELECT origin, state, origin FROM failures JOIN history.pages USING (origin)
            UNION SELECT failures.origin, state, pages.origin
                FROM failures JOIN history.pages USING (url)
            UNION SELECT behind.origin, state, leads_to
                FROM behind JOIN history.pages ON pages.origin = page WHERE leads_to IS NOT NULL
        )
        SELECT behind.*, url, is_list, coalesce(failing_since, :run) AS failing_since
        FROM behind JOIN history.pages ON pages.origin = page
    """,
    "CREATE INDEX known_failures_by_page ON known_failures (page)",
    f"""
    CREATE TEMP TABLE new_failures AS
        SELECT origin, url FROM failures
        WHERE state != '{SKIPPED}' AND origin NOT IN (SELECT origin FROM known_failures)
            AND url NOT IN (SELECT failures.url FROM failures JOIN known_failures USING (origin))
    """,
    "CREATE TEMP TABLE pages_in_doubt (url TEXT PRIMARY KEY) WITHOUT ROWID",
    """
    INSERT OR IGNORE INTO pages_in_doubt
        SELECT url FROM known_failures
        UNION ALL SELECT url FROM failures
        UNION ALL SELECT page FROM scraped WHERE key IS NULL
    """,
    # An item that shared its page with others may have moved before that page went.
    f"""
    CREATE TEMP TABLE pages_not_found AS
        WITH RECURSIVE behind (origin) AS (
            SELECT origin FROM visits WHERE state = '{NOT_FOUND}'
            UNION SELECT pages.origin FROM visits JOIN history.pages USING (url)
                WHERE state = '{NOT_FOUND}'
            UNION SELECT leads_to FROM behind JOIN history.pages USING (origin)
        )
        SELECT url FROM behind JOIN history.pages USING (origin)
        WHERE NOT is_shared
            AND NOT EXISTS (SELECT 1 FROM visits WHERE url = pages.url AND state = '{OK}')
    """,
    "CREATE TEMP TABLE absent (key TEXT PRIMARY KEY, is_gone INTEGER, page TEXT) WITHOUT ROWID",
)
# Items that were last seen before this run are in doubt.
_HORIZON = f"""
    SELECT max(run), origin FROM (
        SELECT CASE WHEN is_list AND state = '{FAILED}' THEN :run ELSE failing_since END AS run,
            origin FROM known_failures
            WHERE is_list IS NOT 0 AND (state = '{FAILED}'
                OR origin NOT IN (SELECT origin FROM suspects WHERE is_barren))
        UNION ALL SELECT :run, origin FROM new_failures)
"""
# So are those that were seen in this run or later.
_BARREN_AFTER = """
    SELECT min(coalesce(failing_since - 1, seen)), origin
    FROM suspects JOIN history.pages USING (origin) WHERE is_barren
"""
_ABSENT = """
    INSERT INTO absent
        SELECT key,
            CASE WHEN NOT :is_good THEN 0
                WHEN :run - seen >= :gone_after THEN 1
                WHEN page IN pages_in_doubt OR key IN (SELECT key FROM incomplete) THEN 0
                WHEN page IN pages_not_found THEN 1
                WHEN seen >= :barren_after THEN 0
                ELSE seen >= :horizon END,
            CASE WHEN page IN pages_in_doubt OR key IN (SELECT key FROM incomplete) THEN page END
        FROM (
            SELECT key, page, seen FROM history.items
            UNION ALL SELECT key, page, seen FROM history.unsettled WHERE fields IS NOT NULL
        ) WHERE key NOT IN (SELECT key FROM found)
"""
_REMEMBER_PAGES = (
    f"""
    REPLACE INTO history.pages
        (origin, url, is_list, is_shared, leads_to, is_diverted, fruitful_requests, look, seen)
    SELECT origin, url, is_shared OR (has_links AND leads_to IS NULL) OR NOT fruitful_requests,
        is_shared, leads_to, is_diverted, fruitful_requests, look, :run
    FROM (
        SELECT origin, url, max(links) AS has_links, max(is_diverted) AS is_diverted,
            count(DISTINCT CASE WHEN links + items THEN request END) AS fruitful_requests,
            max(CASE WHEN links + items THEN look END) AS look,
            count(DISTINCT request) > 1 OR max(callback IN (
                SELECT callback FROM visits WHERE state = '{OK}' AND items > 1
            )) AS is_shared,
            max(CASE WHEN links = 1 AND items = 0
                AND callback NOT IN (SELECT callback FROM visits WHERE state = '{OK}' AND links > 1)
                AND first_link IN (SELECT origin FROM visits WHERE state = '{OK}')
                THEN first_link END) AS leads_to
        FROM visits WHERE state = '{OK}' AND origin NOT IN (SELECT origin FROM suspects)
        GROUP BY origin)
    """,
    """
    INSERT OR IGNORE INTO history.pages (origin, url, failing_since, seen)
        SELECT origin, url, :run, :run FROM new_failures
    """,
    """
    UPDATE history.pages SET seen = :run,
        failing_since = (SELECT failing_since FROM known_failures WHERE page = pages.origin)
    WHERE origin IN (SELECT page FROM known_failures)
    """,
    """
    UPDATE history.pages SET barren_in = :run
    WHERE origin IN (SELECT origin FROM suspects WHERE is_barren)
    """,
    # A page that was not reached may still be the way to an item in doubt.
    """
    DELETE FROM history.pages
        WHERE seen < coalesce((SELECT min(seen) FROM history.items), :run)
    """,
)


class Terms(NamedTuple):
    run: int  # among the good ones
    is_good: bool
    has_blind_spot: bool  # a failure that belongs to no one page
    gone_after: int | None  # so many runs of absence, whatever has failed


class Doubt(NamedTuple):
    items: int
    failed_page: str | None


def judge_absences(connection: sqlite3.Connection, terms: Terms) -> Doubt:
    """Fills the table ``absent``."""
    values = terms._asdict()
    for statement in (*_FAILURES, *_CONSEQUENCES):
        connection.execute(statement, values)
    [[horizon, failed_list]] = connection.execute(_HORIZON, values)
    [[barren_after, barren_list]] = connection.execute(_BARREN_AFTER)
    values["barren_after"] = barren_after
    values["horizon"] = terms.run if terms.has_blind_spot else horizon or 0
    connection.execute(_ABSENT, values)
    [[items, failed_page, is_behind_a_list]] = connection.execute(
        "SELECT count(*), max(page), count(*) > count(page) FROM absent WHERE NOT is_gone"
    )
    return Doubt(items, (is_behind_a_list and (failed_list or barren_list)) or failed_page)


def remember_pages(connection: sqlite3.Connection, run: int) -> None:
    """Within the transaction that moves the history, once its items are in place."""
    for statement in _REMEMBER_PAGES:
        connection.execute(statement, {"run": run})
