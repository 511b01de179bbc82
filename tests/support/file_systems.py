"""Each function makes the system answer about a file as another file system would."""

import errno
import os
import stat
from pathlib import Path


def _refuse(patch, name, code, when):
    real = getattr(os, name)

    def call(*arguments, **options):
        if when(*arguments):
            raise OSError(code, os.strerror(code))
        return real(*arguments, **options)

    patch.setattr(os, name, call)


def mounted_file(patch, path, code=errno.EBUSY):
    _refuse(patch, "replace", code, lambda source, target: Path(target) == path)


def closed_folder(patch, path):
    """Such as a read-only container, with the one file mounted into it."""

    def is_neighbour(other, *_):
        return Path(other).parent == path.parent and Path(other) != path

    mounted_file(patch, path, errno.EXDEV)
    _refuse(patch, "open", errno.EROFS, is_neighbour)
    real = os.access
    patch.setattr(os, "access", lambda other, mode: other != path.parent and real(other, mode))


def no_modes(patch, path):
    _refuse(patch, "chmod", errno.EPERM, lambda *_: True)


def no_sync_of_folders(patch, path):
    _refuse(patch, "fsync", errno.EINVAL, lambda opened: stat.S_ISDIR(os.fstat(opened).st_mode))


def no_sync(patch, path):
    _refuse(patch, "fsync", errno.ENOTSUP, lambda _: True)


def unlistable_parents(patch, path):
    _refuse(patch, "open", errno.EACCES, lambda other, *_: Path(other) in path.parents)


KINDS = [mounted_file, closed_folder, no_modes, no_sync_of_folders, no_sync, unlistable_parents]
