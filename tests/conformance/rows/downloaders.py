"""Each downloader sends a header, which the site shows in the page."""

from urllib.request import Request, urlopen

from twisted.internet.threads import deferToThread

from minicrawl.core.downloader import Downloader
from minicrawl.http import HtmlResponse
from tests.conformance.pages import items
from tests.conformance.row import Row


class Subclass(Downloader):
    def fetch(self, request, spider=None):
        request.headers["X-Tag"] = "downloader"
        return super().fetch(request)


class Own:
    def __init__(self, crawler):
        self._under_way = 0

    def fetch(self, request):
        self._under_way += 1
        return deferToThread(self._get, request).addBoth(self._ended)

    def needs_backout(self):
        return self._under_way >= 2

    def close(self):
        pass

    def _get(self, request):
        with urlopen(Request(request.url, headers={"X-Tag": "downloader"})) as reply:
            return HtmlResponse(request.url, body=reply.read(), encoding="utf-8", request=request)

    def _ended(self, result):
        self._under_way -= 1
        return result


ROWS = [
    Row("downloader_subclass", {"DOWNLOADER": Subclass}, items("downloader")),
    Row("downloader_own", {"DOWNLOADER": Own}, items("downloader")),
]
