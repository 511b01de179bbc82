"""Feeds: writes a crawl's items to the files and storages that ``FEEDS`` names."""

from __future__ import annotations

from minicrawl.extensions.feedexport.extension import FeedExporter
from minicrawl.extensions.feedexport.options import ItemFilter
from minicrawl.extensions.feedexport.remote import FTPFeedStorage, S3FeedStorage
from minicrawl.extensions.feedexport.slot import FeedSlot
from minicrawl.extensions.feedexport.storages import (
    BlockingFeedStorage,
    FeedStorageProtocol,
    FileFeedStorage,
    IFeedStorage,
    StdoutFeedStorage,
)

__all__ = [
    "BlockingFeedStorage",
    "FTPFeedStorage",
    "FeedExporter",
    "FeedSlot",
    "FeedStorageProtocol",
    "FileFeedStorage",
    "IFeedStorage",
    "ItemFilter",
    "S3FeedStorage",
    "StdoutFeedStorage",
]
