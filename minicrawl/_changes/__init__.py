"""Only the changes: ``--since``, and ``minicrawl diff``.

Theory of operation
-------------------
The crawl is an ordinary one, so pipelines, signals and checks have every item. Only the way to the
feeds is diverted, into a *journal* on disk. The journal also gets how each page ended, and a *copy*
of each page that has validators. The *history* is the last good run's, and is only read meanwhile.

    crawl --> verdict --> compare, and write the feeds --> store the feeds --> move the history

What always holds:

- The history moves in one transaction, and only once the feeds are stored. So a kill may make a
  change come again, and never loses one.
- What tables get is noted as *unsettled* until then. If the history does not move and the site goes
  back to what it was, the next good run puts those rows right.
- A job's journal is as of a cut, like its feeds. All the changes enter the job in its last commit.
- A job may come to its end more than once: after a kill at the end, or after ``--retry-failed``.
  Each end is a *round*, and gives only what no earlier round has given.
- Only the parent of workers writes. Workers read the history's copies, and send signals.

``tracker`` runs all this. ``absences`` has the rules for what is gone. A job in Redis has no
journal: ``doubts`` counts what may cost it items, and ``exports`` judges by that.
"""

from __future__ import annotations

from minicrawl.exceptions import ConfigurationError
from minicrawl.settings import SETTINGS_PRIORITIES, BaseSettings

_COMPONENTS = {
    "EXTENSIONS_BASE": {"minicrawl._changes.tracker.ChangeTracker": -5},
    "SPIDER_MIDDLEWARES_BASE": {"minicrawl._changes.visits.VisitReporter": 1},
    # Next to the network, so that no cache, session or browser meets a 304.
    "DOWNLOADER_MIDDLEWARES_BASE": {"minicrawl._changes.validators.ValidatorsMiddleware": 998},
}
_FOR_EXPORTS = {
    "EXTENSIONS_BASE": {
        "minicrawl._changes.doubts.DoubtReporter": 0,
        "minicrawl._changes.doubts.DoubtCounter": 0,
    }
}


def add_components(settings: BaseSettings) -> None:
    if settings["SINCE_DIR"]:
        _add(settings, _COMPONENTS)
        return
    if settings["JOB_STORE_URL"] and settings.getbool("JOB_KEEP_ITEMS"):
        _add(settings, _FOR_EXPORTS)
    # A spider may carry its key for the nights when it is needed.
    for name, flag in (("SINCE_KEY", "--key"), ("SINCE_IGNORE", "--ignore")):
        if settings[name] and settings.getpriority(name) == SETTINGS_PRIORITIES["cmdline"]:
            raise ConfigurationError(
                f"{flag} is for a crawl that gives only the changes. Add --since DIR. "
                "A table's key goes in its address, as in ?table=products&key=sku."
            )


def _add(settings: BaseSettings, components: dict[str, dict[str, int]]) -> None:
    for name, paths in components.items():
        settings.set(name, paths | settings.getdict(name), settings.getpriority(name) or 0)
