"""What is to be had without a browser. The rest is in tests/browser."""

import gzip

import pytest
from pytest_twisted import ensureDeferred

from minicrawl import Request
from minicrawl.exceptions import ConfigurationError
from tests.support import cli
from tests.support.crawling import crawl, spider
from tests.support.scripts import app
from tests.support.site import Reply


@pytest.mark.parametrize(
    ("wish", "message"),
    [
        ("yes", "True, 'auto' or a dict"),
        ({"waitfor": "h1"}, "Did you mean 'wait_for'"),
        ({"wait": "h1"}, "'wait' takes a number of seconds"),
        ({"script": print}, "JavaScript"),
        ({"steps": [{"screenshot": True}]}, "no option 'screenshot' there"),
        ({"load": ["images"]}, "'image', 'font' and 'media'"),
        ({"json": "("}, "regular expression"),
        ({"auto": True, "screenshot": True}, "Leave out 'auto'"),
    ],
)
@ensureDeferred
async def test_a_wrong_option_is_named(site, caplog, wish, message):
    site["/"] = "tea"
    with pytest.raises(ConfigurationError, match=message):
        await crawl(spider(), {"RENDER": wish})
    run = await crawl(spider(start_requests=lambda _: [Request(site.url(), meta={"render": wish})]))
    assert run.crawler.failures.exit_status == 1
    assert message in caplog.text


@pytest.mark.parametrize(
    ("page", "is_shell"),
    [
        (app("start()"), True),
        (app("a < b", "<noscript>Turn scripts on.</noscript><div>Loading…</div><!-- x -->"), True),
        (Reply(gzip.compress(app("").encode()), headers={"Content-Encoding": "gzip"}), True),
        (app("count()", "<h1>Kettle</h1>"), False),
        ("<div></div>", False),
    ],
)
@ensureDeferred
async def test_the_summary_says_when_pages_need_javascript(site, caplog, page, is_shell):
    site["/"] = page
    await crawl(spider(start_urls=[site.url()], parse=lambda self, response: None))
    assert ("need JavaScript" in caplog.text and "RENDER=auto" in caplog.text) == is_shell


@ensureDeferred
async def test_the_cache_keeps_the_copies_of_scrapy_playwright_apart(site, tmp_path):
    site["/"] = lambda visit: str(len(site.visits))
    settings = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path)}
    texts = []
    for meta in ({}, {"playwright": True}) * 2:
        request = Request(site.url(), lambda page: texts.append(page.text), meta=meta)
        await crawl(spider(start_requests=lambda self, request=request: [request]), settings)
    assert texts == ["1", "2", "1", "2"]


def test_without_playwright_the_error_has_the_command(site, tmp_path):
    site["/"] = app("")
    cli.write(
        tmp_path / "teas.py",
        f"""
        import sys
        import minicrawl

        sys.modules["playwright"] = None

        class Teas(minicrawl.Spider):
            name = "teas"

            def start_requests(self):
                yield minicrawl.Request("{site.url()}", meta={{"render": True}})
        """,
    )
    for words, status in (([], 1), (["-sRENDER=auto"], 2)):
        result = cli.run("runspider", "teas.py", *words, cwd=tmp_path)
        assert result.returncode == status
        assert "pip install 'minicrawl[browser]'" in result.stderr
        assert "Traceback" not in result.stderr
