"""A Python prompt at which to try selectors on a response."""

from __future__ import annotations

import logging
import signal
import threading
from typing import TYPE_CHECKING

from minicrawl.shell import namespace

if TYPE_CHECKING:
    from minicrawl.http import Response
    from minicrawl.spiders import Spider

__all__ = ["inspect_response"]

logger = logging.getLogger(__name__)


def inspect_response(response: Response, spider: Spider) -> None:
    """Open the shell from a callback. The crawl stands still until the shell is left."""
    crawler = getattr(spider, "crawler", None)
    if crawler is not None and crawler.is_worker:
        logger.warning(
            "inspect_response() opens no shell for %s, since all workers would read one terminal. "
            "Run the crawl with --workers 1.",
            response.url,
        )
        return
    shell = namespace.Shell(crawler, spider)
    shell.show(response)
    if threading.current_thread() is not threading.main_thread():
        shell.interact()
        return
    # At the prompt, Ctrl-C clears the line, and does not end the crawl.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        shell.interact()
    finally:
        signal.signal(signal.SIGINT, handler)
