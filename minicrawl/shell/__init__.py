"""A Python prompt at which to try selectors on a response."""

from __future__ import annotations

import signal
import threading
from typing import TYPE_CHECKING

from minicrawl.shell.namespace import Shell

if TYPE_CHECKING:
    from minicrawl.http import Response
    from minicrawl.spiders import Spider

__all__ = ["inspect_response"]


def inspect_response(response: Response, spider: Spider) -> None:
    """Open the shell from a callback. The crawl stands still until the shell is left."""
    shell = Shell(getattr(spider, "crawler", None), spider)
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
