"""``scrapy.spiders.init``, on which older spiders sign in."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from minicrawl.spiders import Spider
from minicrawl.spiders._output import as_stream


class InitSpider(Spider):
    """Sends ``init_request()`` first. A callback then returns ``self.initialized()``."""

    def start_requests(self) -> Any:
        return as_stream(self.init_request())

    def init_request(self) -> Any:
        return self.initialized()

    def initialized(self, response: Any = None) -> Iterable[Any]:
        return super().start_requests()
