"""Fills in the placeholders of JOBDIR."""

from __future__ import annotations

import logging
import re
from datetime import UTC, datetime
from pathlib import Path

from minicrawl._jobs.database import FILE_NAME
from minicrawl.exceptions import ConfigurationError

logger = logging.getLogger("minicrawl.jobs")

_PLACEHOLDER = re.compile(r"%%|%\((\w+)\)[-+ #0]*\d*(?:\.\d+)?[a-zA-Z]")
# Empty, all dots, with a separator or a control code, or a drive.
_NOT_A_NAME = re.compile(r"\A[. ]*\Z|[/\\\x00-\x1f]|\A[a-zA-Z]:")


def expand_jobdir(template: str, spider: object, began: float, is_quiet: bool) -> str:
    if not any(match[1] for match in _PLACEHOLDER.finditer(template)):
        return template
    if Path(template, FILE_NAME).exists():
        if not is_quiet:
            logger.warning(
                "There is a job in a folder that is really called %s, so that one is used. "
                "Move it away to have the placeholders of JOBDIR filled in.",
                template,
            )
        return template
    time = datetime.fromtimestamp(began, UTC).isoformat(timespec="seconds").replace(":", "-")
    return _PLACEHOLDER.sub(lambda match: _fill(match, spider, time), template)


def _fill(placeholder: re.Match[str], spider: object, time: str) -> str:
    name = placeholder[1]
    if name is None:
        return "%"
    value = time if name == "time" else getattr(spider, name, None)
    if value is None or callable(value):
        raise ConfigurationError(
            f"JOBDIR uses {placeholder[0]}, which the spider lacks. Pass -a {name}=VALUE."
        )
    try:
        text = placeholder[0] % {name: value if isinstance(value, int | float) else str(value)}
    except (TypeError, ValueError) as error:
        raise ConfigurationError(
            f"JOBDIR uses {placeholder[0]}, which does not fit its value: {error}. "
            f"Write %({name})s."
        ) from None
    if _NOT_A_NAME.search(text):
        raise ConfigurationError(
            f"JOBDIR uses {placeholder[0]}, whose value could lead to another folder. "
            f"Give {name} a plain name: not empty, not only dots, and with no slash."
        )
    return text
