"""Telling the user what stopped a command, in terms of their own code."""

from __future__ import annotations

import traceback

from minicrawl._log import printable
from minicrawl._log.tracebacks import without_machinery
from minicrawl.exceptions import ConfigurationError, UsageError


def user_frames(error: BaseException) -> list[traceback.FrameSummary]:
    return without_machinery(traceback.extract_tb(error.__traceback__))


def describe(error: BaseException, with_frames: bool = True) -> str:
    """One message, under the lines of the user's code that led to it, if there are any."""
    if isinstance(error, UsageError | ConfigurationError):
        frames = user_frames(error.__cause__) if error.__cause__ else []
        message = f"minicrawl: {str(error) or 'Wrong arguments.'}"
    elif isinstance(error, OSError) and error.filename and not user_frames(error):
        frames, message = [], f"minicrawl: Cannot use {error.filename}: {error.strerror}."
    else:
        frames = user_frames(error)
        *place, summary = traceback.format_exception_only(type(error), error)
        message = f"{''.join(place)}minicrawl: {summary.rstrip()}"
    return printable("".join(traceback.format_list(frames if with_frames else [])) + message)
