"""Choosing and building handlers, the user's own included, and the data: and file: handlers."""

import asyncio

import pytest
from pytest_twisted import ensureDeferred
from twisted.internet.defer import succeed
from twisted.web.client import Agent

from minicrawl import exceptions
from minicrawl._async.reactor import get_reactor
from minicrawl.core.downloader.handlers.http11 import HTTP11DownloadHandler
from minicrawl.core.downloader.handlers.treq import TreqDownloadHandler
from minicrawl.http import HtmlResponse, JsonResponse, Response, TextResponse
from tests.support.proxies import dead_port
from tests.support.wire import Downloads, RawServer


class Plain:
    def download_request(self, request):
        return Response(request.url, body=b"hello")


class Classic:
    def __init__(self, settings):
        self.body = settings["BODY"]

    def download_request(self, request, spider):
        assert spider.name == "test"
        return succeed(Response(request.url, body=self.body))


class FromSettings(Classic):
    @classmethod
    def from_settings(cls, settings):
        return cls(settings)


class ModernSubclass(HTTP11DownloadHandler):
    def __init__(self, crawler):
        super().__init__(crawler=crawler)

    async def download_request(self, request):
        await asyncio.sleep(0)
        return await super().download_request(request)

    async def close(self):
        await super().close()


class ClassicSubclass(HTTP11DownloadHandler):
    def __init__(self, settings, crawler=None):
        super().__init__(settings, crawler)

    def download_request(self, request, spider):
        return super().download_request(request, spider).addCallback(lambda response: response)


class SettingsAlone(HTTP11DownloadHandler):
    def __init__(self, settings):
        super().__init__(settings)


class OwnAgent(TreqDownloadHandler):
    def build_agent(self):
        return Agent(get_reactor())


@pytest.mark.parametrize(
    "cls", [Plain, Classic, FromSettings, ModernSubclass, ClassicSubclass, SettingsAlone, OwnAgent]
)
@ensureDeferred
async def test_every_dialect(cls):
    with RawServer() as server:
        async with Downloads(cls, BODY=b"hello") as downloads:
            assert (await downloads.get(server.url())).body == b"hello"
    assert type(downloads.handlers._handlers["http"]) is cls
    assert not downloads.crawler.failed


@ensureDeferred
async def test_an_own_agent_has_our_errors_and_never_skips_a_proxy():
    with dead_port() as port, RawServer() as server:
        async with Downloads(OwnAgent) as downloads:
            with pytest.raises(exceptions.DownloadConnectionRefusedError):
                await downloads.get(f"http://127.0.0.1:{port}/")
            with pytest.raises(exceptions.InvalidRequestError, match="on the agent"):
                await downloads.get(server.url(), meta={"proxy": f"127.0.0.1:{port}"})
    assert not server.peers


def test_only_lazy_handlers_wait_for_their_first_request():
    eager = type("Eager", (Plain,), {"lazy": False})
    handlers = Downloads(DOWNLOAD_HANDLERS={"a": Plain, "b": eager}).handlers
    assert ("a" in handlers._handlers, "b" in handlers._handlers) == (False, True)
    assert handlers._get_handler("a") is handlers._handlers["a"]


class SwitchedOff:
    def __init__(self):
        raise exceptions.NotConfigured("no key")


@pytest.mark.parametrize(
    ("url", "why"), [("a://x", "no key"), ("file:///x", "no handler"), ("gopher://x", "no handler")]
)
@ensureDeferred
async def test_schemes_without_a_handler(url, why):
    async with Downloads(DOWNLOAD_HANDLERS={"a": SwitchedOff, "file": None}) as downloads:
        with pytest.raises(exceptions.UnsupportedURLSchemeError, match=why):
            await downloads.get(url)


def test_a_wrong_path_is_named_at_the_start():
    with pytest.raises(exceptions.ConfigurationError, match="DOWNLOAD_HANDLERS"):
        Downloads("no.such.Handler")


@ensureDeferred
async def test_a_faulty_handler_is_named():
    class Faulty:
        def download_request(self, request):
            return "page"

        def close(self):
            raise RuntimeError("stuck")

    async with Downloads(Faulty) as downloads:
        with pytest.raises(exceptions.InvalidOutput, match=r"Faulty\.download_request.*str"):
            await downloads.get("http://a.test/")
    assert downloads.crawler.failed


@pytest.mark.parametrize(
    ("url", "cls", "text"),
    [
        ("data:,", TextResponse, ""),
        ("data:,a%20b?c,d#part", TextResponse, "a b?c,d"),
        ("data:text/html;charset=iso-8859-7,%E1", HtmlResponse, "α"),
        ("data:;charset=utf-8,é", TextResponse, "é"),
        ("data:application/json; BASE64,e3 0", JsonResponse, "{}"),
        ("data:nonsense;base64,aGk=", TextResponse, "hi"),
    ],
)
@ensureDeferred
async def test_data_urls(url, cls, text):
    response = await Downloads().get(url)
    assert (type(response), response.text) == (cls, text)


@pytest.mark.parametrize("url", ["data:text/plain", "data:;base64,a", "data:;base64,a*bc"])
@ensureDeferred
async def test_bad_data_urls(url):
    with pytest.raises(exceptions.InvalidRequestError, match="data: URL"):
        await Downloads().get(url)


@ensureDeferred
async def test_file_urls(tmp_path):
    page = tmp_path / "café #1.html"
    page.write_text("<p>hello</p>")
    downloads = Downloads()
    assert (await downloads.get(page.as_uri() + "#top")).css("p::text").get() == "hello"
    with pytest.raises(exceptions.DownloadCancelledError, match="DOWNLOAD_MAXSIZE"):
        await downloads.get(page.as_uri(), meta={"download_maxsize": 5})
    with pytest.raises(FileNotFoundError):
        await downloads.get((tmp_path / "missing").as_uri())
