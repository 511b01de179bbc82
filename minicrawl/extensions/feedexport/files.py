"""File operations that a crash, or a power cut, cannot leave half done."""

from __future__ import annotations

import errno
import hashlib
import itertools
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from minicrawl._async.disk import create_draft, move, sync

CHUNK = 1 << 20


def reserve_beside(target: Path, spare_folder: str | None = None) -> Path:
    """Create an empty ``NAME.part``. One that a killed crawl left is never reused."""
    for number in itertools.count(1):
        name = f"{target.name}{f'.{number}' if number > 1 else ''}.part"
        try:
            path = create_draft(target, name, spare_folder)
        except FileExistsError:
            continue
        break
    return path


def check_writable(target: Path) -> None:
    """Raise what writing would raise, and create nothing."""
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, "It is a directory", str(target))
    folder = next(parent for parent in target.absolute().parents if parent.exists())
    if not folder.is_dir():
        raise NotADirectoryError(errno.ENOTDIR, "Not a directory", str(folder))
    path = target if target.exists() else folder
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "Permission denied", str(path))


def move_into_place(source: Path, target: Path) -> None:
    sync(source)
    with suppress(OSError):  # There is no old file, or it is on a share without modes.
        shutil.copymode(target, source)
    move(source, target)
    sync(target.parent)


def is_start_of(part: Path, whole: Path) -> bool:
    with part.open("rb") as first, whole.open("rb") as second:
        while chunk := first.read(CHUNK):
            if second.read(len(chunk)) != chunk:
                return False
    return True


def digest(path: Path, length: int = sys.maxsize) -> str:
    result = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(min(CHUNK, length - file.tell())):
            result.update(chunk)
    return result.hexdigest()


def has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0
