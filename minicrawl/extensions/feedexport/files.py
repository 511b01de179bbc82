"""File operations that a crash, or a power cut, cannot leave half done."""

from __future__ import annotations

import errno
import hashlib
import itertools
import os
import shutil
from pathlib import Path

CHUNK = 1 << 20


def reserve_beside(target: Path) -> Path:
    """Create an empty ``NAME.part``. One that a killed crawl left is never reused."""
    for number in itertools.count(1):
        path = target.with_name(f"{target.name}{f'.{number}' if number > 1 else ''}.part")
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            continue
        break
    return path


def check_writable(target: Path, *, replace: bool) -> None:
    """Raise what writing would raise, and create nothing."""
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, "It is a directory", str(target))
    folder = next(parent for parent in target.absolute().parents if parent.exists())
    if not folder.is_dir():
        raise NotADirectoryError(errno.ENOTDIR, "Not a directory", str(folder))
    for path in [target] * target.exists() + [folder] * (replace or not target.exists()):
        if not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, "Permission denied", str(path))


def sync(path: Path) -> None:
    """Make a file's bytes, or a folder's names, durable."""
    if os.name == "nt" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def move_into_place(source: Path, target: Path) -> None:
    if target.exists():
        shutil.copymode(target, source)
    sync(source)
    source.replace(target)
    sync(target.parent)


def digest(path: Path) -> str:
    result = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(CHUNK):
            result.update(chunk)
    return result.hexdigest()


def has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0
