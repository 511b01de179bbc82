"""The events of a crawl. A receiver takes any of the arguments that are listed with its signal."""

from __future__ import annotations

__all__ = [
    "bytes_received",
    "engine_started",
    "engine_stopped",
    "feed_exporter_closed",
    "feed_slot_closed",
    "headers_received",
    "item_dropped",
    "item_error",
    "item_scraped",
    "memusage_warning_reached",
    "request_dropped",
    "request_left_downloader",
    "request_reached_downloader",
    "request_scheduled",
    "response_downloaded",
    "response_received",
    "robots_parsed",
    "scheduler_empty",
    "spider_closed",
    "spider_error",
    "spider_idle",
    "spider_opened",
]


class _Signal:
    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"<signal {self.name}>"


engine_started = _Signal("engine_started")
engine_stopped = _Signal("engine_stopped")
scheduler_empty = _Signal("scheduler_empty")
memusage_warning_reached = _Signal("memusage_warning_reached")

spider_opened = _Signal("spider_opened")  # spider
spider_idle = _Signal("spider_idle")  # spider
spider_closed = _Signal("spider_closed")  # spider, reason
spider_error = _Signal("spider_error")  # failure, response, spider

request_scheduled = _Signal("request_scheduled")  # request, spider
request_dropped = _Signal("request_dropped")  # request, spider
request_reached_downloader = _Signal("request_reached_downloader")  # request, spider
request_left_downloader = _Signal("request_left_downloader")  # request, spider
headers_received = _Signal("headers_received")  # headers, body_length, request, spider
bytes_received = _Signal("bytes_received")  # data, request, spider
response_downloaded = _Signal("response_downloaded")  # response, request, spider
response_received = _Signal("response_received")  # response, request, spider
robots_parsed = _Signal("robots_parsed")  # robotparser, request

item_scraped = _Signal("item_scraped")  # item, response, spider
item_dropped = _Signal("item_dropped")  # item, response, exception, spider
item_error = _Signal("item_error")  # item, response, failure, spider

feed_slot_closed = _Signal("feed_slot_closed")  # slot
feed_exporter_closed = _Signal("feed_exporter_closed")
