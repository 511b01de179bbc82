"""What waits in the buffers of open files must be written once, however the process forks."""

from __future__ import annotations

import gc
import io
import os
from contextlib import suppress
from pathlib import Path

# Descriptors that another's fork gave us, with their inodes. Their buffers are the parent's too.
_parents_files: set[tuple[int, int]] = set()


def flush_files() -> None:
    """Write out our open files. A signal skips that, and a normal exit may for one in a cycle."""
    gc.unfreeze()  # Frozen objects are neither listed here, nor closed at exit.
    kinds = {io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom}
    for file in [each for each in gc.get_objects() if type(each) in kinds]:
        with suppress(OSError, ValueError):
            if not (_parents_files and _identify(file.fileno()) in _parents_files):
                file.flush()


def fork_flushed() -> int:
    """Fork, when nothing was written since ``flush_files``. So the child may write to our files."""
    global _parents_files
    before = _parents_files
    pid = os.fork()
    _parents_files = before
    return pid


def _identify(descriptor: int) -> tuple[int, int]:
    return descriptor, os.fstat(descriptor).st_ino


def _note_parents_files() -> None:
    global _parents_files
    _parents_files = set()
    with suppress(OSError):
        for descriptor in [int(each.name) for each in Path("/dev/fd").iterdir()]:
            with suppress(OSError):  # One of them was for the listing.
                if descriptor > 2:
                    _parents_files.add(_identify(descriptor))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_parents_files)
