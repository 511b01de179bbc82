"""Tests for spiders that need no network and do not wait."""

from minicrawl.testing.callbacks import Output, make_spider, run_callback
from minicrawl.testing.crawls import Result, run_spider
from minicrawl.testing.pages import Page, response_from_file, response_from_text
from minicrawl.testing.recordings import record, replay

__all__ = [
    "Output",
    "Page",
    "Result",
    "make_spider",
    "record",
    "replay",
    "response_from_file",
    "response_from_text",
    "run_callback",
    "run_spider",
]
