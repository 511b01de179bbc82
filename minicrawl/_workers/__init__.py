"""One crawl on several cores.

The parent keeps the scheduler, the hosts' slots and the feeds. It lends requests to workers,
which download them and run the callbacks, and it takes their output. ``pool`` has the theory.

``zygote`` makes the processes, and ``channel`` joins them. ``pool``, ``supervisor``, ``handle`` and
``assignment`` are the parent's side; ``worker`` and ``proxy`` are a worker's. The other modules
each keep one thing in step between the two, and have both sides.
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
    elif given.isdecimal() and int(given) >= 1:
        count = int(given)
    else:
        raise ConfigurationError(f"WORKERS must be 1 or more, or auto, not {given!r}.")
    if count > 1 and not hasattr(os, "fork"):
        raise ConfigurationError(
            "Workers need fork(), which Windows lacks. Leave out --workers (WORKERS = 1), "
            "run under WSL, or share a job on Redis among several processes."
        )
    if count > 1 and settings["ENGINE"] != default_settings.ENGINE:
        raise ConfigurationError("Workers need the built-in engine. Unset WORKERS or ENGINE.")
    return count
