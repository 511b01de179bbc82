"""The spider reads its own metrics at the last page, and warnings cover the whole crawl."""

import asyncio
import gzip
import socket
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from prometheus_client.parser import text_string_to_metric_families

import minicrawl
from minicrawl.extensions.httpcache import DummyPolicy
from tests.conformance import pages
from tests.conformance.row import PageSpider, Row
from tests.support.site import Reply

PORT_FILE = Path("port")
PATIENCE = 200


class FreePort:
    """An add-on, which leaves the port where a worker can read it."""

    def __init__(self, crawler):
        self._is_worker = crawler.is_worker

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler)

    def update_settings(self, settings):
        if not self._is_worker:
            with socket.create_server(("127.0.0.1", 0)) as free:
                PORT_FILE.write_text(str(free.getsockname()[1]))
        settings.set("METRICS_ADDRESS", PORT_FILE.read_text(), "addon")


def count_of_pages():
    url = f"http://127.0.0.1:{PORT_FILE.read_text()}/metrics"
    with build_opener(ProxyHandler({})).open(url, timeout=10) as reply:
        families = text_string_to_metric_families(reply.read().decode())
    return next(each.samples[0].value for each in families if each.name == "minicrawl_pages")


async def parse_and_read_metrics(spider, response):
    item = spider.item_of(response)
    if item["page"] == pages.LAST:
        for _ in range(PATIENCE):
            if await asyncio.to_thread(count_of_pages) > pages.LAST:
                item["tag"] = "all counted"
                break
            await asyncio.sleep(0.02)
    yield item
    for request in response.follow_all(css="a"):
        yield request


class TrustsNothing(DummyPolicy):
    def is_cached_response_fresh(self, cachedresponse, request):
        return False

    def is_cached_response_valid(self, cachedresponse, response, request):
        return response.status >= 500


def fails_when_asked_again(visit):
    return Reply(status=503) if "X-Again" in visit.headers else "fine"


async def parse_after_unsound_pages(spider, response):
    if response.url.endswith(pages.path_of(0)):
        for path, headers in [("/cut", {}), ("/flaky", {}), ("/flaky", {"X-Again": "1"})]:
            request = minicrawl.Request(spider.origin + path, headers=headers)
            await spider.crawler.engine.download_async(request)
    for output in PageSpider.parse(spider, response):
        yield output


def warned_once_of_each(cell):
    for sample in ["/cut (gzip)", "/flaky (HTTP status 503)"]:
        [line] = [line for line in cell.result.stderr.splitlines() if sample in line]
        assert "WARNING" in line
        assert line.endswith(f": 1, such as {cell.site.url(sample)}")


ROWS = [
    Row(
        "metrics",
        {"ADDONS": {FreePort: 1}},
        [
            {**item, "tag": "all counted"} if item["page"] == pages.LAST else item
            for item in pages.items()
        ],
        spider={"parse": parse_and_read_metrics},
    ),
    Row(
        "unsound_responses",
        {"HTTPCACHE_ENABLED": True, "HTTPCACHE_POLICY": TrustsNothing},
        spider={"parse": parse_after_unsound_pages},
        pages={
            "/cut": Reply(
                gzip.compress(b"<p>tea" * 99)[:-12], headers={"Content-Encoding": "gzip"}
            ),
            "/flaky": fails_when_asked_again,
        },
        check=warned_once_of_each,
    ),
]
