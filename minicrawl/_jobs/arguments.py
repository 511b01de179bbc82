"""Notices a resume with other arguments or inputs, from digests, as a value may be a password."""

from __future__ import annotations

import json
import logging
from collections.abc import Mapping
from hashlib import pbkdf2_hmac
from secrets import token_hex
from typing import TYPE_CHECKING, Any

from minicrawl.exceptions import ConfigurationError

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.jobs")

ROUNDS = 5000  # A few milliseconds for each argument.


def arguments_of(crawler: ICrawler) -> dict[str, Any]:
    """The spider's, and the inputs under the names of their options."""
    return {**crawler.arguments, **crawler.checkpoints.inputs}


def describe_arguments(arguments: Mapping[str, Any]) -> str:
    salt = token_hex(16)
    return json.dumps({"salt": salt, "digests": _digests(arguments, salt)})


def check_arguments(arguments: Mapping[str, Any], description: str | None) -> None:
    """A job of format 1 has no description."""
    if description is None:
        return
    stored = json.loads(description)
    before = stored["digests"]
    now = _digests(arguments, stored["salt"])
    for option in ("--urls", "--replay"):  # Rows would be lost, or requests sent.
        if option in before and option not in now:
            raise ConfigurationError(
                f"The job began with {option}, and this run has none. Give it as before, or keep "
                "a job for each, in a JOBDIR or under a JOB_NAME of its own."
            )
    changes = [
        f"{name} {'is new' if name not in before else 'differs' if name in now else 'is missing'}"
        for name in sorted({*before, *now})
        if before.get(name) != now.get(name)
    ]
    if changes:
        logger.warning(
            "The job began with other values: %s. Its output will mix the two. Give the first "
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
