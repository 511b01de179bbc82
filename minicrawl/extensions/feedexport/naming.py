"""What the name of a feed says of its format and its compression."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import PurePath
from typing import Any

COMPRESSIONS = {
    "gz": "minicrawl.extensions.postprocessing.GzipPlugin",
    "zst": "minicrawl.extensions.postprocessing.ZstdPlugin",
}


def split_name(name: str) -> tuple[str, str | None]:
    """The format and the compression: ``a.CSV.gz`` gives ``("csv", "gz")``."""
    path = PurePath(name.lower())
    last = path.suffix[1:]
    if last in COMPRESSIONS:
        return PurePath(path.stem).suffix[1:], last
    return last, None


def options_from_name(name: str, formats: Collection[str]) -> dict[str, Any]:
    """Empty if the name tells no format. A project may have a format of its own called ``gz``."""
    last = PurePath(name).suffix[1:]
    for whole in (last, last.lower()):
        if whole in formats:
            return {"format": whole}
    format_name, compression = split_name(name)
    if compression is None or format_name not in formats:
        return {}
    return {"format": format_name, "postprocessing": [COMPRESSIONS[compression]]}
