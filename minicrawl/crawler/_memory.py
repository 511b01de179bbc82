"""How a process of ours manages memory. A program that only embeds a crawl keeps its own ways."""

from __future__ import annotations

import gc
import platform
import sys
from contextlib import suppress

GC_THRESHOLD = 20_000  # New objects between collections. Python's 700 fits in one page's links.

_M_MXFAST = 1  # In glibc's malloc.h: the size up to which freed blocks go to the fast bins.


def tune_memory() -> None:
    if gc.get_threshold()[0]:
        gc.set_threshold(max(gc.get_threshold()[0], GC_THRESHOLD))
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        with suppress(ImportError):  # Python can be built without ctypes.
            from ctypes import CDLL

            # A page's tree is freed as thousands of small blocks. From the fast bins they would
            # be merged in a second pass, when they have left the processor's cache.
            CDLL(None).mallopt(_M_MXFAST, 0)
