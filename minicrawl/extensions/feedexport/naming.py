"""What the name of a feed says of its format and its compression."""

from __future__ import annotations

from pathlib import PurePath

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
