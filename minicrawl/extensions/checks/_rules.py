"""The ``EXPECT_*`` settings, read and refused if they are wrong."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from minicrawl._async.disk import can_write
from minicrawl.exceptions import ConfigurationError

if TYPE_CHECKING:
    from minicrawl.settings import BaseSettings

RULES = (
    "EXPECT_MIN_ITEMS",
    "EXPECT_FILLED",
    "EXPECT_MAX_FAILED",
    "EXPECT_FINISHED",
    "EXPECT_MAX_SHRINK",
)


class Rules:
    def __init__(self, settings: BaseSettings) -> None:
        self.min_items = _count("EXPECT_MIN_ITEMS", settings["EXPECT_MIN_ITEMS"])
        self.max_failed = _share("EXPECT_MAX_FAILED", settings["EXPECT_MAX_FAILED"])
        self.max_shrink = _share("EXPECT_MAX_SHRINK", settings["EXPECT_MAX_SHRINK"])
        self.finished = settings.getbool("EXPECT_FINISHED")
        self.filled: dict[str, float] = {}
        for path, given in _fields(settings).items():
            share = _share(f"EXPECT_FILLED[{path!r}]", given)
            if share is not None:
                self.filled[path] = share

    def __bool__(self) -> bool:
        limits = (self.min_items, self.max_failed, self.max_shrink)
        return bool(self.finished or self.filled) or any(each is not None for each in limits)


def has_rules(settings: BaseSettings) -> bool:
    return bool(Rules(settings))


def refuse_misspelt(settings: BaseSettings) -> None:
    """A project may have a setting of its own that begins so, and is not near one of ours."""
    for name in settings.attributes:
        is_unknown = isinstance(name, str) and name not in RULES and not settings.was_read(name)
        if is_unknown and name.upper().startswith("EXP"):
            from difflib import get_close_matches

            nearness = 0.75 if name.upper().startswith("EXPECT_") else 0.9
            for meant in get_close_matches(name.upper(), RULES, 1, nearness):
                raise ConfigurationError(
                    f"There is no check called {name}. Did you mean {meant}? "
                    f"The checks are {', '.join(RULES)}."
                )


def check_where_to_tell(settings: BaseSettings) -> None:
    if settings["NOTIFY_URL"]:
        try:
            url = urlsplit(str(settings["NOTIFY_URL"]))
            is_sound = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            is_sound = False
        if not is_sound:  # Not quoted, since it may be a secret.
            raise ConfigurationError(
                "NOTIFY_URL must be a URL that begins with http:// or https://."
            )
    if settings["SUMMARY_FILE"]:
        path = Path(settings["SUMMARY_FILE"]).expanduser().absolute()
        others = [*settings.getdict("FEEDS"), settings["LOG_FILE"], settings["REPORT_FILE"]]
        others.append(settings["REJECTS_FILE"])
        is_taken = path.resolve() in [Path(str(other)).resolve() for other in others if other]
        if is_taken or path.is_dir() or not can_write(path):
            raise ConfigurationError(
                f"Cannot write the summary to {path}. Give --summary or SUMMARY_FILE a file of "
                "its own, in a folder that can be written to."
            )


def _fields(settings: BaseSettings) -> dict[str, Any]:
    given = settings["EXPECT_FILLED"]
    try:
        fields = settings.getdict("EXPECT_FILLED") if given else {}
        is_dict = not isinstance(given, list | tuple)
        if is_dict and all(isinstance(path, str) and all(path.split(".")) for path in fields):
            return fields
    except (TypeError, ValueError):
        pass
    raise ConfigurationError(
        f'EXPECT_FILLED must give fields a share each, such as {{"price": 0.95}}, not {given!r}.'
    )


def _number(given: Any) -> float:
    try:
        return float("nan" if isinstance(given, bool) else given)
    except (TypeError, ValueError):
        return float("nan")


def _count(name: str, given: Any) -> int | None:
    if given is None or given == "":
        return None
    if not (_number(given) >= 0 and _number(given).is_integer()):
        raise ConfigurationError(f"{name} must be a whole number, 0 or more, not {given!r}.")
    return int(_number(given))


def _share(name: str, given: Any) -> float | None:
    if given is None or given == "":
        return None
    if not 0 <= _number(given) <= 1:
        raise ConfigurationError(
            f"{name} must be a share from 0 to 1, such as 0.05 for 5%, not {given!r}."
        )
    return _number(given)
