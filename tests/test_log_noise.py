"""Short tracebacks, repeats and JSON lines, with and without workers."""

import json
import logging
import re

import pytest

from minicrawl._log.repeats import Repeats
from minicrawl._log.tracebacks import short_traceback
from tests.support import cli

SPIDER = """
    import minicrawl
    from minicrawl.exceptions import DropItem

    class Picky:
        def process_item(self, item):
            if item["n"] < 25:
                raise DropItem(f"stale {{item['n']}}")
            raise DropItem("rare")

    def price_of(page):
        return page.meta["price"]

    class Shop(minicrawl.Spider):
        name = "shop"
        start_urls = [f"{0}/{{path}}?{{n}}" for path in ("tea", "gone") for n in range(26)]
        custom_settings = {{"ITEM_PIPELINES": {{Picky: 0}}}}

        async def parse(self, response):
            extra = {{"shelf": {{"ids": (1, float("nan"))}}, "level": "x", "page": response}}
            self.logger.warning("mine \\x1b\\x9b http://me:secret@a.test/", extra=extra)
            yield {{"n": int(response.url.partition("?")[2])}}
            try:
                price_of(response)
            except KeyError as error:
                raise ValueError("no price") from error
"""


@pytest.fixture(params=[1, 2], ids=["alone", "workers"])
def log_of(request, site, tmp_path):
    site["/tea"] = "tea"
    cli.write(tmp_path / "shop.py", SPIDER.format(site.origin))
    command = ["runspider", "shop.py", "--workers", request.param]
    return lambda *words: cli.run(*command, *words, cwd=tmp_path).stderr


def test_the_default_log(log_of, site):
    log = log_of()
    frames = set(re.findall(r'File ".*?(\w+\.py)", line \d+, in (\w+)', log))
    assert frames == {("shop.py", "parse"), ("shop.py", "price_of")}
    assert log.count(f"ValueError in Shop.parse at {site.url('/tea')}") == 10
    assert "26  ValueError in Shop.parse" in log
    assert log.count("WARNING: Dropped: stale") == log.count("INFO: Skipped <404") == 10
    assert "WARNING: 15 more like this were only counted: Dropped: stale" in log
    assert "INFO: 16 more like this were only counted: Skipped <404" in log
    assert "Dropped: rare" in log
    assert log.count("WARNING: mine") == 26


def test_debug_shows_every_frame_and_line(log_of):
    log = log_of("-L", "DEBUG")
    assert re.search(r'File ".*minicrawl.core.\w+\.py', log)
    assert log.count("WARNING: Dropped: stale") == 25


def test_json_lines_without_a_limit(log_of):
    log = log_of("-s", "LOG_JSON=1", "-s", "LOG_REPEAT_LIMIT=0")
    assert log.isascii()
    lines = [json.loads(line) for line in log.splitlines()]
    mine = next(line for line in lines if line["logger"] == "shop")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}\+00:00", mine.pop("time"))
    assert mine.pop("page").startswith("<200 http://")
    assert mine == {
        "level": "WARNING",
        "logger": "shop",
        "message": "mine \x1b\x9b http://me:***@a.test/",
        "spider": "shop",
        "shelf": {"ids": [1, "nan"]},
    }
    error = next(line for line in lines if "exception" in line)
    assert error["exception"].endswith("ValueError: no price")
    assert sum(line["message"].startswith("Dropped: stale") for line in lines) == 25


def test_a_lasting_warning_comes_back_each_minute(caplog):
    repeats = Repeats(2)
    fields = {"name": "minicrawl.a", "levelno": logging.WARNING, "msg": "at %d"}
    records = [logging.makeLogRecord({**fields, "created": n, "args": (n,)}) for n in range(130)]
    assert [each.created for each in records if repeats.filter(each)] == [0, 1, 61, 121]
    repeats.flush()
    assert caplog.messages == [
        f"{count} more like this were only counted: at {first}"
        for count, first in ((59, 2), (59, 62), (8, 122))
    ]


def test_a_traceback_with_no_frame_of_the_users_stays_whole():
    with pytest.raises(AttributeError) as raised:
        Repeats(1).filter(None)
    assert "repeats.py" in short_traceback(raised.value, raised.tb.tb_next)
    assert "repeats.py" not in short_traceback(raised.value, raised.tb)
