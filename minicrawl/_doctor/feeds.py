"""What would stop a feed at the start of a crawl, as far as that shows without opening it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from minicrawl.exporters._extras import require
from minicrawl.exporters.json import JsonLinesItemExporter
from minicrawl.exporters.spooled import SpooledExporter
from minicrawl.extensions.feedexport.options import FeedConfig, timestamp
from minicrawl.extensions.feedexport.storages import FileFeedStorage


def check_destination(config: FeedConfig) -> str | None:
    """Raises what the crawl would. The result, if any, says what only a crawl can tell."""
    if config.is_a(SpooledExporter):
        require(config.exporter_class.extra)
    uri = config.expand(config.parameters(timestamp("seconds"), 1))
    if config.takes_rows:
        table = config.build_storage(uri)
        table.slot_class(config, table, uri, 1, job_file=None, state=None).check()
        return f"The database of the feed {config.name} was not opened."
    if config.storage_class is not FileFeedStorage:
        return None
    storage: Any = config.build_storage(uri)
    target = Path(storage.path).absolute()
    if obstacle := _obstacle_to_writing(target):
        raise config.error(f"cannot be written: {obstacle}. Choose another path")
    is_appended_to = target.is_file() and not config.options.get("overwrite")
    if is_appended_to and target.stat().st_size and not config.is_a(JsonLinesItemExporter):
        return f"The feed {config.name} exists, and was not read to see if it can be appended to."
    return None


def _obstacle_to_writing(target: Path) -> str | None:
    nearest = next(path for path in (target, *target.parents) if os.path.exists(path))  # noqa: PTH110 (Path.exists raises where we may not look)
    if nearest == target and target.is_dir():
        return "it is a folder"
    if nearest != target and not nearest.is_dir():
        return f"{nearest} is not a folder"
    if nearest != target and not os.access(nearest, os.W_OK):
        return f"there is no right to write in {nearest}"
    return None
