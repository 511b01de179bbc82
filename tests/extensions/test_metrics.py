import json
import socket
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families
from pytest_twisted import ensureDeferred

from minicrawl import Request
from minicrawl.exceptions import ConfigurationError
from minicrawl.extensions.metrics import Metrics
from minicrawl.extensions.metrics.server import MetricsServer
from tests.support import cli
from tests.support.components import build
from tests.support.crawling import crawl, spider
from tests.support.site import Reply

SPIDER = """
import datetime, minicrawl

class Shop(minicrawl.Spider):
    name = "shop"
    start_urls = ["{url}"]
    custom_settings = {settings}

    def parse(self, response):
        self.crawler.stats.set_value("seen", {{"b", "a"}})
        self.crawler.stats.set_value("waited", datetime.timedelta(minutes=1))
        yield {{"url": response.url}}
"""


@pytest.fixture
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        yield taken.getsockname()[1]


@pytest.fixture
def run(site, tmp_path):
    def run(command, *words, **settings):
        site["/"] = "tea"
        cli.write(tmp_path / "shop.py", SPIDER.format(url=site.url(), settings=settings))
        return cli.run(command, *words, cwd=tmp_path)

    return run


@ensureDeferred
async def test_figures_with_bounded_labels_until_the_crawl_ends(site):
    statuses = [404, *range(600, 620)]
    for status in statuses:
        site[f"/{status}"] = Reply(status=status)
    site["/"] = "tea"
    seen = {}

    async def parse(self, response):
        download = self.crawler.engine.download_async
        for status in statuses:
            await download(Request(site.url(f"/{status}")))
        seen["address"] = self.crawler.get_extension(MetricsServer).address
        for path in ("metrics", "other"):
            seen[path] = await download(Request(f"http://{seen['address']}/{path}"))

    shop = spider(name='te"a', start_urls=[site.url()], parse=parse)
    await crawl(shop, {"METRICS_ADDRESS": 0, "ROBOTSTXT_OBEY": False})
    families = text_string_to_metric_families(seen["metrics"].text)
    samples = [sample for family in families for sample in family.samples]
    assert all(each.name.startswith("minicrawl_") for each in samples)
    assert {each.labels["spider"] for each in samples} == {'te"a'}
    by_status = {each.labels["status"]: each.value for each in samples if "status" in each.labels}
    assert by_status == {"200": 1, "404": 1, "other": 20}
    values = {each.name: each.value for each in samples}
    assert values["minicrawl_requests_total"] == 23
    assert values["minicrawl_queued_requests"] == 0
    assert seen["other"].status == 404
    assert seen["address"].host == "127.0.0.1"
    socket.create_server(seen["address"]).close()


@ensureDeferred
async def test_nothing_listens_unless_asked():
    run = await crawl(spider())
    assert run.crawler.get_extension(MetricsServer) is None


@pytest.mark.parametrize("address", ["tea", "70000", "-1", "::1:80", "http://127.0.0.1:80", True])
def test_what_is_no_address(address):
    with pytest.raises(ConfigurationError, match="take PORT or HOST:PORT"):
        build(Metrics, {"METRICS_ADDRESS": address})


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "prometheus_client", None)
    with pytest.raises(ConfigurationError, match=r"pip install 'minicrawl\[metrics\]'"):
        build(Metrics, {"METRICS_ADDRESS": 0})


def test_a_taken_port_is_refused_before_anything_is_touched(run, site, tmp_path, taken_port):
    feed = cli.write(tmp_path / "items.json", "[1]")
    result = run("runspider", "shop.py", "--metrics", taken_port, "-O", feed, JOBDIR="job")
    assert result.returncode == 2
    assert f"127.0.0.1:{taken_port}: the port is in use. Give --metrics" in result.stderr
    assert feed.read_text() == "[1]"
    assert not (tmp_path / "job").exists()
    assert site.targets == []


def test_a_trial_does_not_listen(run, site, taken_port):
    result = run("parse", site.url(), "--spider", "shop.py", METRICS_ADDRESS=taken_port)
    assert result.returncode == 0, result.stderr
    assert "/" in site.targets


def test_a_json_log_has_the_closing_stats_as_values(run):
    result = run("runspider", "shop.py", "-sLOG_JSON=1", "--workers=2")
    lines = map(json.loads, result.stderr.splitlines())
    [stats] = [line["stats"] for line in lines if "stats" in line]
    assert stats["item_scraped_count"] == 1
    assert stats["seen"] == ["a", "b"]
    assert stats["waited"] == 60
    assert stats["start_time"][10] == "T"
