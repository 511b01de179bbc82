"""Setting up the log."""

from __future__ import annotations

import io
import json
import logging
import math
import re
import sys
import warnings
from collections.abc import Mapping
from copy import copy
from datetime import UTC, datetime
from typing import Any

from twisted.logger import STDLibLogObserver, globalLogBeginner
from twisted.python.failure import Failure

from minicrawl._log.advice import add_advice
from minicrawl._log.repeats import Repeats
from minicrawl._log.tracebacks import short_traceback
from minicrawl.exceptions import ConfigurationError
from minicrawl.settings import BaseSettings, Settings

_PASSWORD = re.compile(r"(://[^/?#\s:]*):[^/?#\s]*@")
# A table's address may have "/" or a space in its password, or have that as a parameter.
_TABLE_LOGIN = re.compile(
    r"(postgres[\w+]*:/+[^/?\s:]*):(?:(?!\?\w+=(?![^\s@]*@[^\s?&]*\?)|://).)*@", re.IGNORECASE
)
_TABLE_PARAMETER = re.compile(r"([?&](?:ssl)?password)=(?!\*\*\*)(?:[^&\n]|&(?!\w+=))*")
# The last two ranges change the direction of the text that follows them.
_CONTROL_CODE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}

_handler: logging.Handler | None = None
_twisted_logs_here = False


def hide_passwords(text: str) -> str:
    if "password=" in text and "postgres" in text.lower():
        text = _TABLE_PARAMETER.sub(r"\1=***", text)
    if "@" not in text:
        return text
    return _PASSWORD.sub(r"\1:***@", _TABLE_LOGIN.sub(r"\1:***@", text))


def printable(text: str) -> str:
    """Text that cannot steer a terminal, nor give away the password in a URL."""
    return _CONTROL_CODE.sub(_escaped, hide_passwords(text))


def _escaped(code: re.Match[str]) -> str:
    return f"\\x{number:02x}" if (number := ord(code[0])) < 256 else f"\\u{number:04x}"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def traceback_of(record: logging.LogRecord) -> str | None:
    """The user's frames of a record's exception; at DEBUG, all of them."""
    if not record.exc_info or record.exc_info[1] is None:
        return record.exc_text
    add_advice(record.exc_info[1])
    if logging.root.isEnabledFor(logging.DEBUG):
        return logging.Formatter().formatException(record.exc_info)
    return short_traceback(*record.exc_info[1:])


def extras_of(record: logging.LogRecord) -> dict[str, Any]:
    """What was given as ``extra=``, in values that JSON has."""
    extras = {
        name: value
        for name, value in vars(record).items()
        if name not in _STANDARD_FIELDS and not str(name).startswith("_")
    }
    if "spider" in extras:
        extras["spider"] = getattr(extras["spider"], "name", extras["spider"])
    return dict(_plain(extras))


def _plain(value: Any, depth: int = 6) -> Any:
    if depth and isinstance(value, Mapping):
        return {hide_passwords(str(key)): _plain(each, depth - 1) for key, each in value.items()}
    if depth and isinstance(value, list | tuple):
        return [_plain(each, depth - 1) for each in value]
    if (
        value is None
        or type(value) in (bool, int)
        or (type(value) is float and math.isfinite(value))
    ):
        return value
    return hide_passwords(str(value))


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        if record.exc_info:
            record = copy(record)  # Other handlers keep the whole traceback.
            record.exc_text, record.exc_info = traceback_of(record), None
        return printable(super().format(record))


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC)
        line = {
            "time": time.isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
            "exception": traceback_of(record),
            "stack": record.stack_info,
        }
        own = {name: hide_passwords(text) for name, text in line.items() if text is not None}
        return json.dumps(own | extras_of(record) | own)


class TopLevelFormatter(logging.Filter):
    """Shortens the names of the loggers below those given: ``a.b.c`` becomes ``a``."""

    def __init__(self, loggers: list[str] | None = None) -> None:
        self.loggers = loggers or []

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.startswith(tuple(f"{name}." for name in self.loggers)):
            record.name = record.name.partition(".")[0]
        return True


class StreamLogger(io.TextIOBase):
    """A text stream that logs each line."""

    def __init__(self, logger: logging.Logger, log_level: int = logging.INFO) -> None:
        self.logger, self.log_level = logger, log_level
        self._unfinished = ""

    @property
    def buffer(self) -> Any:
        """Bytes, such as a feed's, still go to standard output."""
        return sys.__stdout__ and sys.__stdout__.buffer

    def write(self, text: str) -> int:
        *lines, self._unfinished = (self._unfinished + text).split("\n")
        for line in filter(str.strip, lines):
            self.logger.log(self.log_level, "%s", line.rstrip())
        return len(text)

    def flush(self) -> None:
        self.write("\n")


def configure_logging(settings: Any = None, install_root_handler: bool | None = None) -> None:
    """Send warnings and Twisted's errors to ``logging``, and that to where the settings say."""
    global _twisted_logs_here
    logging.captureWarnings(True)
    if not _twisted_logs_here:
        _twisted_logs_here = True
        show_warning = warnings.showwarning
        globalLogBeginner.beginLoggingTo([STDLibLogObserver()], redirectStandardIO=False)
        warnings.showwarning = show_warning  # Twisted takes them, and we keep only its errors.
        logging.getLogger("twisted").setLevel(logging.ERROR)
        logging.getLogger("asyncio").setLevel(logging.INFO)
    settings = settings if isinstance(settings, BaseSettings) else Settings(settings)
    if install_root_handler is None:
        install_root_handler = settings.getbool("LOG_INSTALL_ROOT_HANDLER", True)
    if install_root_handler:
        _install_handler(settings)
    _capture_stdout(settings)


def follow_spider_settings(settings: BaseSettings) -> None:
    """Let the log settings of a spider or an add-on take over, if the log is ours."""
    own = any(
        str(name).startswith("LOG_") and settings.getpriority(name) in (15, 30) for name in settings
    )
    if own and is_installed():
        _install_handler(settings)
        _capture_stdout(settings)


def is_installed() -> bool:
    """Whether the log is ours, and not that of a program which only uses minicrawl."""
    return _handler in logging.root.handlers


def follow_level(level: int) -> None:
    """Have our handler, if there is one, write from this level up."""
    if _handler is not None:
        _handler.setLevel(level)


def log_repeats() -> None:
    """Say how many lines were only counted, and start counting afresh."""
    for each in _handler.filters if _handler else ():
        if isinstance(each, Repeats):
            each.flush()


def _capture_stdout(settings: BaseSettings) -> None:
    if settings.getbool("LOG_STDOUT"):
        sys.stdout = StreamLogger(logging.getLogger("stdout"))


def exc_info_of(error: Failure | BaseException) -> Any:
    """What ``exc_info=`` takes. Twisted 24.3 moves an exception's frames into its Failure."""
    if not isinstance(error, Failure):
        error = Failure(error, type(error), error.__traceback__)
    return failure_to_exc_info(error)


def failure_to_exc_info(failure: Any) -> Any:
    """What ``exc_info=`` takes for a Failure; None for anything else."""
    if isinstance(failure, Failure):
        return failure.type, failure.value, failure.getTracebackObject()
    return None


def log_level(value: Any, setting: str = "LOG_LEVEL") -> int:
    level = value if isinstance(value, int) else logging.getLevelName(str(value).upper())
    if not isinstance(level, int):
        raise ConfigurationError(
            f"The setting {setting} must be DEBUG, INFO, WARNING, ERROR or CRITICAL, not {value!r}."
        )
    return level


def _install_handler(settings: BaseSettings) -> None:
    global _handler
    level = log_level(settings["LOG_LEVEL"])
    handler = _make_handler(settings)
    handler.setLevel(level)
    if settings.getbool("LOG_JSON"):
        handler.setFormatter(_JsonFormatter())
    else:
        handler.setFormatter(_Formatter(settings["LOG_FORMAT"], settings["LOG_DATEFORMAT"]))
    if (limit := settings.getint("LOG_REPEAT_LIMIT")) > 0 and level > logging.DEBUG:
        handler.addFilter(Repeats(limit))
    if settings.getbool("LOG_SHORT_NAMES"):
        handler.addFilter(TopLevelFormatter(["minicrawl"]))
    if _handler is not None:
        logging.root.removeHandler(_handler)
        _handler.close()
    _handler = handler
    logging.root.addHandler(handler)
    # On the logger too, so that a record that nobody will read is never built.
    logging.root.setLevel(level)


def _make_handler(settings: BaseSettings) -> logging.Handler:
    if path := settings["LOG_FILE"]:
        mode = "a" if settings.getbool("LOG_FILE_APPEND") else "w"
        try:
            return logging.FileHandler(
                path, mode, settings["LOG_ENCODING"], errors="backslashreplace"
            )
        except (OSError, LookupError) as error:
            raise ConfigurationError(f"Cannot write the log: {error}. Check LOG_FILE.") from None
    if settings.getbool("LOG_ENABLED"):
        return logging.StreamHandler(sys.stderr)
    return logging.NullHandler()
