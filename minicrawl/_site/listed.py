"""The spiders of ``site --urls``. An item also has the other columns of its row."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from minicrawl._site.spider import COLUMNS, START, SiteSpider
from minicrawl._urllist.listing import Row
from minicrawl._urllist.start import TakesRows
from minicrawl.http import HtmlResponse, Request, Response


class ListedSitesSpider(SiteSpider, TakesRows):
    """Reads the pages under each address."""

    def request_for_row(self, row: Row) -> Request:
        meta = {START: _on_the_web(row.url), COLUMNS: row.columns}
        # Unfiltered, as another row's pages may link here, and this row's folder may be wider.
        return Request(
            self._tidied(row.url),
            self.parse_start,
            errback=self.start_failed,
            meta=meta,
            dont_filter=True,
        )


class ListedPagesSpider(SiteSpider, TakesRows):
    """Reads each address, and follows no link."""

    def request_for_row(self, row: Row) -> Request:
        url = _on_the_web(row.url)
        if not self._is_wanted(url):
            raise ValueError("--include or --exclude leaves it out")
        return Request(url, self.parse_listed, meta={COLUMNS: row.columns}, dont_filter=True)

    def parse_listed(self, response: Response) -> Iterator[dict[str, Any]]:
        if isinstance(response, HtmlResponse):
            yield self._read_page(response, self._tidied(response.url))[0]
        else:
            self.crawler.failures.dropped("not an HTML page", response.url)


def _on_the_web(url: str) -> str:
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("site reads http: and https: URLs")
    return url
