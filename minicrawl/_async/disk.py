"""Writing files so that nobody sees half of one."""

from __future__ import annotations

import gc
import io
import os
from contextlib import suppress
from pathlib import Path


def replace_file(target: Path, data: bytes, *, durable: bool = True) -> None:
    """With ``durable``, not even a power cut leaves a short file under the finished name."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{os.urandom(8).hex()}.part")
    try:
        with draft.open("xb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(target)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def flush_files() -> None:
    """Write out every open file. A signal skips that, and a normal exit may for one in a cycle."""
    gc.unfreeze()  # Frozen objects are neither listed here, nor closed at exit.
    kinds = {io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom}
    for file in [each for each in gc.get_objects() if type(each) in kinds]:
        with suppress(OSError, ValueError):
            file.flush()
