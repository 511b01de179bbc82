"""One crawl on several cores.

The parent keeps the scheduler, the hosts' gates and the feeds. It lends requests to workers,
which download them and run the callbacks, and it takes their output.

``zygote`` makes the processes, and ``channel`` joins them. ``parent``, ``crew`` and ``errand`` are
the parent's side; ``worker``, ``courier`` and ``gates`` are a worker's.
"""

from __future__ import annotations

import os

from minicrawl.exceptions import ConfigurationError
from minicrawl.settings import BaseSettings, default_settings


def worker_count(settings: BaseSettings) -> int:
    given = str(settings["WORKERS"]).strip().lower()
    if given == "auto":
        if not hasattr(os, "fork"):
            return 1
        has_affinity = hasattr(os, "sched_getaffinity")
        count = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    elif not given.isdecimal() or (count := int(given)) < 1:
        raise ConfigurationError(f"WORKERS must be 1 or more, or auto, not {given!r}.")
    if count > 1 and not hasattr(os, "fork"):
        raise ConfigurationError(
            "Workers need fork(), which this system lacks. Leave WORKERS at 1."
        )
    if count > 1 and settings["ENGINE"] != default_settings.ENGINE:
        raise ConfigurationError("Workers have engines of their own. Unset WORKERS or ENGINE.")
    return count
