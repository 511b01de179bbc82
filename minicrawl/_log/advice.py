"""What to do about errors of other libraries that come from how a crawl is run."""

from __future__ import annotations

from minicrawl._components.loading import qualified_name

# By name, so that none of these libraries is imported.
_ADVICE = {
    "django.core.exceptions.SynchronousOnlyOperation": (
        "Django's ORM refuses to run on an asyncio event loop. Set TWISTED_REACTOR = None in the "
        "project's settings, or in those of the process's first crawl (not in custom_settings). "
        "To keep asyncio, make the call through asgiref's sync_to_async."
    ),
}


def add_advice(error: BaseException) -> None:
    """As a note on the exception, so that it shows in any program's log or traceback."""
    advice = _ADVICE.get(qualified_name(type(error)))
    if advice and advice not in getattr(error, "__notes__", ()):
        error.add_note(advice)
