"""The temporary folder that holds the spool of a crawl without a job."""

from __future__ import annotations

import os
import socket
import sys
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

SPOOL_NAME = "rows.items"


class SpoolFolder:
    """It is locked while its crawl lives, so the next crawl can clear away what a kill left."""

    def __init__(self, parent: str | None) -> None:
        # On a shared disk, another machine's lock may not be seen.
        prefix = f"table-{zlib.crc32(socket.gethostname().encode()):08x}-"
        for spool in Path(parent or tempfile.gettempdir()).glob(f"{prefix}*/{SPOOL_NAME}"):
            _remove_if_orphaned(spool)
        self.spool = Path(tempfile.mkdtemp(prefix=prefix, dir=parent), SPOOL_NAME)
        self._lock = _lock(self.spool.parent)

    def keep(self) -> Path:
        """Put the spool out of the way of later crawls, and say where."""
        try:
            kept = self.spool.rename(self.spool.with_suffix(".kept"))
        except OSError:
            return self.spool
        self.remove()
        return kept

    def remove(self) -> None:
        _remove(self.spool)
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None


def _remove_if_orphaned(spool: Path) -> None:
    if (lock := _lock(spool.parent)) is not None:
        with suppress(OSError):
            _remove(spool)
        os.close(lock)


def _remove(spool: Path) -> None:
    spool.with_suffix(".refused").unlink(missing_ok=True)
    spool.unlink(missing_ok=True)
    with suppress(OSError):  # It holds a copy for the user.
        spool.parent.rmdir()


def _lock(folder: Path) -> int | None:
    """The descriptor that holds the lock, if it can be had."""
    if sys.platform == "win32":
        return None
    import fcntl

    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return descriptor
        os.close(descriptor)
    return None
