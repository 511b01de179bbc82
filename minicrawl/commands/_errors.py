"""Telling the user what stopped a command, in terms of their own code."""

from __future__ import annotations

import traceback

from twisted.python.failure import Failure

from minicrawl._log import exc_info_of, printable
from minicrawl._log.tracebacks import without_machinery
from minicrawl.exceptions import ConfigurationError, UsageError


def user_frames(error: Failure | BaseException) -> list[traceback.FrameSummary]:
    return without_machinery(traceback.extract_tb(exc_info_of(error)[2]))


def describe(raised: Failure | BaseException, max_frames: int | None = None) -> str:
    """One message, under the lines of the user's code that led to it, if there are any."""
    error = exc_info_of(raised)[1]
    if isinstance(error, UsageError | ConfigurationError):
        frames = user_frames(error.__cause__) if error.__cause__ else []
        message = f"minicrawl: {str(error) or 'Wrong arguments.'}"
    elif isinstance(error, OSError) and error.filename and not user_frames(raised):
        frames, message = [], f"minicrawl: Cannot use {error.filename}: {error.strerror}."
    else:
        frames = user_frames(raised)
        *place, summary = traceback.format_exception_only(type(error), error)
        message = f"{''.join(place)}minicrawl: {summary.rstrip()}"
    innermost = frames[::-1][:max_frames][::-1]
    return printable("".join(traceback.format_list(innermost)) + message)
