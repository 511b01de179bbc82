"""Which pipelines and extensions a worker has. Unless it says otherwise, one runs in the parent."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any, NamedTuple

from minicrawl import signals
from minicrawl._components.loading import load_object
from minicrawl.core.items import Pipelines
from minicrawl.middleware import in_priority_order
from minicrawl.pipelines import ItemPipelineManager
from minicrawl.settings import BaseSettings, default_settings

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.workers")

# A receiver of these may stop a download, which it cannot do from another process.
_IN_MID_DOWNLOAD = (signals.headers_received, signals.bytes_received)


class Placement(NamedTuple):
    """Places in the order of each setting."""

    pipelines: list[int]
    extensions: list[int]


def preload() -> None:
    """Import the built-in components before the fork, once and not in each process."""
    for setting in ("EXTENSIONS", "DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES"):
        for path in getattr(default_settings, f"{setting}_BASE"):
            load_object(path)
    load_object(default_settings.DOWNLOAD_HANDLERS_BASE["http"])


def place_components(crawler: ICrawler) -> tuple[Placement, Pipelines]:
    """Also gives what takes an item from a worker through the rest of the pipelines."""
    manager = crawler.extensions
    extensions = [
        place
        for place, extension in zip(manager.places, manager.middlewares, strict=True)
        if _runs_in_workers(extension, crawler)
    ]
    scraper = crawler.engine.scraper
    # To be exact, an item limit has to stand before the first pipeline.
    if type(scraper.itemproc) is not ItemPipelineManager or scraper.items.quota is not None:
        return Placement([], extensions), scraper.pipelines
    pipelines = scraper.itemproc.middlewares
    wishes = [_runs_in_workers(pipeline, crawler) for pipeline in pipelines]
    first = wishes.index(False) if False in wishes else len(wishes)
    for pipeline, wish in zip(pipelines[first:], wishes[first:], strict=True):
        if wish:
            names = (type(pipeline).__name__, type(pipelines[first]).__name__)
            logger.info("%s runs in the parent, since it comes after %s", *names)
    rest = ItemPipelineManager(*pipelines[first:], crawler=crawler)
    placement = Placement(scraper.itemproc.places[:first], extensions)
    return placement, Pipelines(rest.process_item, rest.process_item_again)


def _runs_in_workers(component: Any, crawler: ICrawler) -> bool:
    name = type(component).__name__
    run_once = getattr(component, "run_once", None)
    wish = getattr(component, "run_in_workers", None if run_once is None else not run_once)
    if run_once or wish is False:
        return False
    if crawler.settings["JOBDIR"] and hasattr(component, "restore_checkpoint"):
        if wish:
            logger.warning("%s runs in the parent, since a job keeps only one state for it", name)
        return False
    if wish is None and any(
        signal in _IN_MID_DOWNLOAD and getattr(receiver, "__self__", None) is component
        for signal, receiver in crawler.signals.connections()
    ):
        logger.warning(
            "%s listens to downloads as they arrive, and may stop one, so each worker has its "
            "own. Give it run_in_workers = True to say so, or False to have one that sees all.",
            name,
        )
        return True
    return bool(wish)


def trim_settings(settings: BaseSettings, placement: Placement) -> None:
    """In a worker: leave out what only the parent runs."""
    changes: dict[str, Any] = {"CLOSESPIDER_ITEMCOUNT": 0, "ITEM_PROCESSOR": ItemPipelineManager}
    for setting, places in zip(("ITEM_PIPELINES", "EXTENSIONS"), placement, strict=True):
        keys = in_priority_order(settings.get_component_priority_dict_with_base(setting), setting)
        changes[setting] = {keys[place]: place for place in places}
        changes[f"{setting}_BASE"] = {}
    for name, value in changes.items():
        settings.attributes.pop(name, None)
        settings.set(name, value)
