"""Writing files so that nobody sees half of one, as far as the file system allows.

A finished draft is renamed over its target. A target that can be written but not replaced, such as
one that is mounted into a container, is overwritten with the draft's bytes instead.
"""

from __future__ import annotations

import errno
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

_FORBIDDEN = {errno.EACCES, errno.EPERM, errno.EROFS}
_UNSUPPORTED = {errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP}
_IMMOVABLE = {errno.EBUSY, errno.EXDEV, *_FORBIDDEN, *_UNSUPPORTED}


def replace_file(target: Path, data: bytes, *, durable: bool = True) -> None:
    """With ``durable``, not even a power cut leaves a short file under the finished name."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = create_draft(target, f".{os.urandom(8).hex()}.part")
    try:
        draft.write_bytes(data)
        if durable:
            sync(draft)
        move(draft, target)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def can_write(target: Path) -> bool:
    """Whether ``replace_file`` has the rights that it needs."""
    folder = next(each for each in target.resolve().parents or [target] if each.exists())
    if target.exists() and os.access(target, os.W_OK):
        return True
    return folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)


def create_draft(target: Path, name: str, spare_folder: str | Path | None = None) -> Path:
    """A new file beside the target, or a temporary one if only the target can be written."""
    draft = target.with_name(name)
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        if error.errno not in _FORBIDDEN or not target.is_file():
            raise
        descriptor, path = tempfile.mkstemp(f"-{name}", dir=spare_folder)
        os.close(descriptor)
        return Path(path)
    return draft


def move(source: Path, target: Path) -> None:
    """If it fails, the source is still whole."""
    try:
        source.replace(target)
    except OSError as error:
        if error.errno not in _IMMOVABLE:
            raise
        shutil.copyfile(source, target)
        sync(target)
        with suppress(OSError):  # On Windows, a virus scanner may still be reading it.
            source.unlink()


def sync(path: Path) -> None:
    """Make a file's bytes, or a folder's names, durable, where the system has a way."""
    is_folder = path.is_dir()
    try:
        descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # A folder cannot be opened on Windows, nor without the right to list it.
        is_closed_folder = is_folder and error.errno in (errno.EBADF, *_FORBIDDEN)
        if error.errno not in _UNSUPPORTED and not is_closed_folder:
            raise
