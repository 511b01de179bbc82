"""Setting up the log."""

from __future__ import annotations

import logging
import re
import sys
from typing import Any

from twisted.logger import STDLibLogObserver, globalLogBeginner

from minicrawl.exceptions import ConfigurationError
from minicrawl.settings import BaseSettings, Settings

_PASSWORD = re.compile(r"(://[^/?#\s:]*):[^/?#\s]*@")
_CONTROL_CODE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

_handler: logging.Handler | None = None
_twisted_logs_here = False


def hide_passwords(text: str) -> str:
    return _PASSWORD.sub(r"\1:***@", text) if "@" in text else text


def printable(text: str) -> str:
    """Text that cannot steer a terminal, nor give away the password in a URL."""
    return _CONTROL_CODE.sub(lambda code: f"\\x{ord(code[0]):02x}", hide_passwords(text))


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def configure_logging(settings: Any = None, install_root_handler: bool = True) -> None:
    """Send warnings and Twisted's errors to ``logging``, and that to where the settings say."""
    global _twisted_logs_here
    logging.captureWarnings(True)
    if not _twisted_logs_here:
        _twisted_logs_here = True
        globalLogBeginner.beginLoggingTo([STDLibLogObserver()], redirectStandardIO=False)
        logging.getLogger("twisted").setLevel(logging.ERROR)
        logging.getLogger("asyncio").setLevel(logging.INFO)
    if install_root_handler:
        _install_handler(settings if isinstance(settings, BaseSettings) else Settings(settings))


def follow_spider_settings(settings: BaseSettings) -> None:
    """Let a spider's own log settings take over, if the log is ours."""
    own = any(
        str(name).startswith("LOG_") and settings.getpriority(name) == 30 for name in settings
    )
    if own and _handler in logging.root.handlers:
        _install_handler(settings)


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
    handler.setFormatter(_Formatter(settings["LOG_FORMAT"], settings["LOG_DATEFORMAT"]))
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
