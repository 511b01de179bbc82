"""Each middleware tags what passes it. Those of the project's own also drop one page."""

from minicrawl import Request
from minicrawl.downloadermiddlewares.useragent import UserAgentMiddleware
from minicrawl.exceptions import IgnoreRequest
from minicrawl.spidermiddlewares.urllength import UrlLengthMiddleware
from tests.conformance.pages import UNWANTED, is_unwanted, items
from tests.conformance.row import Row


class DownloaderSubclass(UserAgentMiddleware):
    def process_request(self, request, spider):
        super().process_request(request, spider)
        request.headers["X-Tag"] = request.headers["User-Agent"]


class OwnForDownloader:
    def process_request(self, request):
        request.headers["X-Tag"] = "out"

    async def process_response(self, request, response):
        if is_unwanted(request):
            raise IgnoreRequest("unwanted")
        return response.replace(body=response.body.replace(b">out<", b">out and back<"))


class SpiderSubclass(UrlLengthMiddleware):
    def get_processed_item(self, item, response):
        return {**item, "tag": "middleware"}


class OwnForSpider:
    def process_spider_input(self, response):
        response.meta["tag"] = "middleware"

    def process_spider_output(self, response, result):
        for output in result:
            if not isinstance(output, Request):
                yield {**output, "tag": response.meta["tag"]}
            elif not is_unwanted(output):
                yield output


ROWS = [
    Row(
        "downloader_middleware_subclass",
        {
            "DOWNLOADER_MIDDLEWARES": {UserAgentMiddleware: None, DownloaderSubclass: 500},
            "USER_AGENT": "middleware",
        },
        items("middleware"),
    ),
    Row(
        "downloader_middleware_own",
        {"DOWNLOADER_MIDDLEWARES": {OwnForDownloader: 543}},
        items("out and back", without=UNWANTED),
    ),
    Row(
        "spider_middleware_subclass",
        {"SPIDER_MIDDLEWARES": {UrlLengthMiddleware: None, SpiderSubclass: 800}},
        items("middleware"),
    ),
    Row(
        "spider_middleware_own",
        {"SPIDER_MIDDLEWARES": {OwnForSpider: 543}},
        items("middleware", without=UNWANTED),
    ),
]
