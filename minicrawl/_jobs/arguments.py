"""Notices a resume with other spider arguments, from digests, since a value may be a password."""

from __future__ import annotations

import json
import logging
from collections.abc import Mapping
from hashlib import pbkdf2_hmac
from secrets import token_hex
from typing import Any

logger = logging.getLogger("minicrawl.jobs")

ROUNDS = 5000  # A few milliseconds for each argument.


def describe_arguments(arguments: Mapping[str, Any]) -> str:
    salt = token_hex(16)
    return json.dumps({"salt": salt, "digests": _digests(arguments, salt)})


def warn_of_other_arguments(arguments: Mapping[str, Any], description: str | None) -> None:
    """A job of format 1 has no description."""
    if description is None:
        return
    stored = json.loads(description)
    before = stored["digests"]
    now = _digests(arguments, stored["salt"])
    changes = [
        f"{name} {'is new' if name not in before else 'differs' if name in now else 'is missing'}"
        for name in sorted({*before, *now})
        if before.get(name) != now.get(name)
    ]
    if changes:
        logger.warning(
            "The job began with other -a values: %s. Its output will mix the two. Give the first "
            "run's values, or keep a job for each, in a JOBDIR or under a JOB_NAME of its own.",
            ", ".join(changes),
        )


def _digests(arguments: Mapping[str, Any], salt: str) -> dict[str, str]:
    return {
        name: pbkdf2_hmac("sha256", _as_text(value).encode(), salt.encode(), ROUNDS, 16).hex()
        for name, value in arguments.items()
    }


def _as_text(value: Any) -> str:
    """A program may pass any object, whose repr may differ on each run. Only its type counts."""
    try:
        return json.dumps(value, sort_keys=True, default=lambda other: type(other).__name__)
    except (TypeError, ValueError):
        return type(value).__name__
