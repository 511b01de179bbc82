"""A look at what a running engine is busy with."""

from __future__ import annotations

from typing import Any

__all__ = ["format_engine_status", "get_engine_status", "print_engine_status"]


def get_engine_status(engine: Any) -> list[tuple[str, Any]]:
    return [
        ("engine.spider.name", engine.spider.name),
        ("engine.spider_is_idle()", engine.spider_is_idle()),
        ("engine.needs_backout()", engine.needs_backout()),
        ("len(engine.downloader.active)", len(engine.downloader.active)),
        ("engine.scheduler.has_pending_requests()", engine.scheduler.has_pending_requests()),
        ("engine.scraper.active_size", engine.scraper.active_size),
    ]


def format_engine_status(engine: Any) -> str:
    return "".join(f"{name:<42}{value}\n" for name, value in get_engine_status(engine))


def print_engine_status(engine: Any) -> None:
    print(format_engine_status(engine))
