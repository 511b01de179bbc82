from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from minicrawl.settings._project import CONFIG_NAMES
from minicrawl.utils.project import *

DATADIR_CFG_SECTION = "datadir"


def find_projects(
    path: str | os.PathLike[str] = ".",
    *,
    max_depth: int | None = None,
    ignored_dirs: Collection[str] = (),
) -> Iterator[Path]:
    """Projects' folders here and below. Hidden folders and environments are passed over."""
    for name, children, files in os.walk(path):
        folder = Path(name)
        is_project = not set(files).isdisjoint(CONFIG_NAMES)
        if is_project:
            yield folder
        if is_project or "pyvenv.cfg" in files or len(folder.relative_to(path).parts) == max_depth:
            children.clear()
        children[:] = sorted(
            each for each in children if each[0] != "." and each not in ignored_dirs
        )
