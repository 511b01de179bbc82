"""How HTTP/2 is turned on and agreed on, and how it fares on a real nginx."""

import random
from contextlib import nullcontext

import pytest
from jh2.errors import ErrorCodes
from twisted.internet.defer import gatherResults

from minicrawl import exceptions
from minicrawl._async.reactor import get_reactor
from tests.support import cli
from tests.support.http2 import CERTIFICATE, H2, ScriptedServer
from tests.support.nginx import nginx
from tests.support.proxies import microsocks, tinyproxy
from tests.support.wire import Downloads, RawServer, server_context

pytestmark = pytest.mark.usefixtures("trusted")

ECHO = "location / { return 200 $request_uri; }"
SPIDER = """
import sys
import scrapy

class Protocols(scrapy.Spider):
    name = "protocols"

    def start_requests(self):
        yield scrapy.Request(self.url)

    def parse(self, response):
        loaded = [name for name in sys.modules if "jh2" in name or "_transport.http2" in name]
        print(response.protocol, bool(loaded))
"""


def through(server, **settings):
    return Downloads(DOWNLOAD_HTTP2=True, DOWNLOAD_CA_FILE=server.ca_file, **settings)


def in_scrapy(path):
    return f'DOWNLOAD_HANDLERS={{"https": "scrapy.core.downloader.handlers.{path}"}}'


@pytest.mark.parametrize(
    ("settings", "printed"),
    [
        ([], "HTTP/1.1 False"),
        ([in_scrapy("http2.H2DownloadHandler")], "h2 True"),
        ([in_scrapy("_httpx.HttpxDownloadHandler"), "HTTPX_HTTP2_ENABLED=1"], "h2 True"),
    ],
)
def test_scrapys_settings_turn_it_on_and_nothing_else_loads_it(settings, printed, tmp_path):
    (tmp_path / "spider.py").write_text(SPIDER)
    with nginx(ECHO) as server:
        options = [f"-s{each}" for each in [*settings, f"DOWNLOAD_CA_FILE={server.ca_file}"]]
        result = cli.run("runspider", "spider.py", f"-aurl={server.url()}", *options, cwd=tmp_path)
    assert result.stdout.strip() == printed, result.stderr
    assert "ignores" not in result.stderr


@pytest.mark.parametrize(
    "options", [["-sDOWNLOAD_HTTP2=1"], ["-s", in_scrapy("http2.H2DownloadHandler"), "--workers=2"]]
)
def test_without_the_library_the_crawl_is_refused(options, site, tmp_path):
    (tmp_path / "spider.py").write_text(f"{SPIDER}\nsys.modules['jh2'] = None")
    result = cli.run("runspider", "spider.py", f"-aurl={site.url()}", *options, cwd=tmp_path)
    assert result.returncode == 2
    assert "pip install 'minicrawl[http2]'" in result.stderr
    assert "Traceback" not in result.stderr
    assert site.targets == []


@pytest.mark.parametrize("size", [2**14 - 1, 2**24])
def test_a_frame_size_out_of_range_is_refused(size):
    with pytest.raises(exceptions.ConfigurationError, match="HTTP2_MAX_FRAME_SIZE must be from"):
        Downloads(H2, HTTP2_MAX_FRAME_SIZE=size)


@pytest.mark.parametrize("start_proxy", [nullcontext, tinyproxy, microsocks])
@pytest.mark.parametrize("http2", [True, False])
async def test_the_server_chooses_the_protocol(http2, start_proxy):
    with nginx(ECHO, http2) as server, start_proxy() as proxy:
        meta = {"proxy": proxy and proxy.url}
        async with through(server) as downloads:
            for _ in range(2):
                pending = [downloads.get(server.url(f"/{n}"), meta=meta) for n in range(5)]
                responses = await gatherResults(pending)
                assert [each.body for each in responses] == [b"/%d" % n for n in range(5)]
                assert {each.protocol for each in responses} == {"h2" if http2 else "HTTP/1.1"}
        assert len({line[0] for line in server.log()}) == (1 if http2 else 5)


@pytest.mark.parametrize(
    "limits",
    [
        "keepalive_requests 100;",
        "keepalive_requests 100; http2_max_concurrent_streams 3;",
        "keepalive_requests 17;",
    ],
)
async def test_nginx_gets_each_post_once_and_none_is_lost(limits):
    targets = [f"/{n}" for n in range(220)]
    with nginx(limits + ECHO) as server:
        async with through(server) as downloads:
            pending = [downloads.get(server.url(each), method="POST", body="a") for each in targets]
            assert [each.text for each in await gatherResults(pending)] == targets
        log = server.log()
    assert sorted(line[3] for line in log) == sorted(targets)
    assert len({line[0] for line in log}) == (3 if "100" in limits else 13)


async def test_bodies_larger_than_every_window_pass_both_ways_even_after_a_goaway():
    body = random.Random(0).randbytes(18_000_000)
    with nginx("dav_methods PUT; keepalive_requests 1;") as server:
        async with through(server) as downloads:
            assert (await downloads.get(server.url("/big"), method="PUT", body=body)).status == 201
            assert (await downloads.get(server.url("/big"))).body == body


async def test_a_server_may_ask_for_http11():
    class Choosy(ScriptedServer):
        def converse(self, connection):
            kind = ScriptedServer if connection.selected_alpn_protocol() == "h2" else RawServer
            kind.converse(self, connection)

    with Choosy(lambda peer: peer.reset(peer.take(), ErrorCodes.HTTP_1_1_REQUIRED)) as server:
        server.tls.set_alpn_protocols(["h2", "http/1.1"])
        async with Downloads(H2) as downloads:
            protocols = [(await downloads.get(server.url())).protocol for _ in range(2)]
    assert protocols == ["HTTP/1.1"] * 2
    assert len(server.peers) == 2


async def test_both_protocols_and_both_schemes_share_the_cap():
    def count(response):
        counts.append(len({*reactor.getReaders(), *reactor.getWriters()} - before))

    reactor, counts = get_reactor(), []
    before = set(reactor.getReaders())
    settings = {"DOWNLOAD_HANDLERS": {"https": H2}, "DOWNLOAD_MAX_CONNECTIONS": 3}
    tls = server_context(CERTIFICATE)
    with ScriptedServer() as new, RawServer(tls=tls) as old, RawServer() as plain:
        hosts = [f"h{n // 2}.site.test" for n in range(8)]
        urls = [server.url(host=host) for host in hosts for server in (new, old, plain)]
        async with Downloads(**settings) as downloads:
            await gatherResults([downloads.get(url).addCallback(count) for url in urls])
    assert max(counts) == 3
    assert set(reactor.getReaders()) <= before
