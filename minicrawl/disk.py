"""Writing a file so that nobody sees half of it."""

from __future__ import annotations

import os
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
