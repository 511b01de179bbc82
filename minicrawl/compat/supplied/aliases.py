"""Other names for what minicrawl has."""

from minicrawl import signals
from minicrawl.core.downloader.handlers.http11 import HTTP11DownloadHandler
from minicrawl.http import JsonRequest

HTTPDownloadHandler = HttpxDownloadHandler = HTTP11DownloadHandler
JSONRequest = JsonRequest

item_passed = signals.item_scraped
request_received = signals.request_scheduled
stats_spider_opened = signals.spider_opened
stats_spider_closing = stats_spider_closed = signals.spider_closed
