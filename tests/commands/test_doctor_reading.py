"""A comment on a line says under which heading the doctor must name it. No other may be named."""

import re
from textwrap import dedent

import pytest

from tests.support import cli
from tests.support.projects import ScrapyProject

HEADINGS = {"Will fail": "fails", "Will differ": "differs", "Could not check": "unchecked"}
PLUGIN = """
    import contextlib
    import scrapy
    from scrapy.core.scheduler import Scheduler
    from scrapy.downloadermiddlewares.retry import RetryMiddleware
    from scrapy.exceptions import NotConfigured

    IS_OLD = scrapy.version_info < (2, 6)

    def poke(motor):
        return motor.absent  # fails

    class Base:
        def __init__(self, crawler):
            self._c = crawler
            self.stats = crawler.stats
            self.is_new = hasattr(crawler, "signals")
            crawler.plugin_state = {}

        @classmethod
        def from_crawler(cls, crawler):
            return cls(crawler)

        @property
        def downloader(self):
            return self._c.engine.downloader

    class On(Base):
        def aliases(self, spider, request):
            engine = self._c.engine
            engine.scraper.absent()  # fails
            part = engine
            part = part.scheduler
            part.has_pending_requests(), part.spider
            part.absent.more  # fails
            spider.crawler.absent  # fails
            self.stats.absent  # fails
            self.downloader.absent  # fails
            self._c.plugin_state, self._c.spider.anything, spider.anything
            poke(engine)
            engine = object()
            engine.anything

        def slots(self, request):
            self.downloader.slots["a"].delay
            self.downloader.slots.get("a").absent  # fails
            for key, slot in self.downloader.slots.items():
                slot.absent  # fails
            key, slot = self.downloader._get_slot(request)
            slot.absent  # fails
            return [each.absent for each in list(self.downloader.slots.values())]  # fails

        def calls(self, request, spider, *more):
            self._c.engine.crawl(request, spider)
            self._c.engine.crawl(*more)
            self._c.engine.schedule(request, spider)  # fails
            self._c.engine.pause(spider)  # fails
            scrapy.Request("data:,", absent=1)  # fails

        def assignments(self):
            self.downloader.knob = 1  # differs
            self._c.engine.is_closing = True  # fails

        def guards(self):
            engine = self._c.engine
            if hasattr(engine, "absent"):
                engine.absent.more, engine.other
            elif not hasattr(engine, "crawl"):
                engine.absent
            else:
                engine.absent  # fails
            engine.crawl if self.is_new else engine.absent
            getattr(engine, "scraper", None) or engine.absent
            getattr(engine, "absent", None) and engine.absent
            if IS_OLD or scrapy.version_info < (1,):
                from scrapy import absent
            if not engine.paused:
                engine.absent  # fails
            if self.scrapy_release() > 3:
                engine.absent  # unchecked
            getattr(engine, "absent")  # fails
            getattr(engine, self.wanted)  # unchecked
            if getattr(engine, "absent", None) is None:
                return
            engine.absent

        def handlers(self):
            engine = self._c.engine
            try:
                engine.absent
            except AttributeError:
                engine.also_absent  # fails
            try:
                engine.scraper
            except AttributeError:
                engine.absent
            with contextlib.suppress(AttributeError):
                engine.absent
            try:
                engine.absent  # differs
            except Exception:
                pass
            try:
                engine.absent  # fails
            except KeyError:
                pass
            try:
                from scrapy import absent
            except ImportError:
                from scrapy.utils import absent  # unchecked
            from scrapy.signals import spider_closed, absent  # fails

    class Retry(RetryMiddleware):
        def process_response(self, request, response, spider):
            self.later = self.max_retry_times
            self._absent(self.later)  # fails
            return super().absent()  # fails

    class Queue(Scheduler):
        def peek(self):
            return self.crawler.engine.scheduler.peek, self.absent  # fails

    class Off(Base):
        def __init__(self, crawler):
            raise NotConfigured

        def run(self, spider):
            spider.crawler.absent

    class Unused(Base):
        def run(self):
            self._c.absent
"""
SPIDERS = """
    import scrapy

    class Mine:
        pass

    class Teas(scrapy.Spider):
        name = "teas"
        custom_settings = {
            "EXTENSIONS": {"plugin.On": 1, "plugin.Off": 2},
            "DOWNLOADER_MIDDLEWARES": {"plugin.Retry": 1},
            "SCHEDULER": "plugin.Queue",
        }

    class Cups(scrapy.Spider):
        name = "cups"

        def parse(self, response, crawler="a name"):
            from shop.helpers import helper
            self.crawler.engine.scheduler.peek()  # fails
            crawler.lower(), response.meta["job"].crawler.title, self.given_with_a

    def forgotten(spider):
        spider.crawler.engine.absent  # unchecked
"""
HELPERS = """
    def helper(crawler):
        crawler.engine.absent  # fails
"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    project = ScrapyProject(tmp_path_factory.mktemp("project"))
    packages = tmp_path_factory.mktemp("environment") / "site-packages"
    cli.write(packages / "plugin.py", PLUGIN)
    project.configure(f"import sys; sys.path.append({str(packages)!r})")
    project["spiders/all.py"] = SPIDERS
    project["helpers.py"] = HELPERS
    result = project.run("doctor")
    assert result.returncode == 1, result.stderr
    return result.stdout


@pytest.mark.parametrize(
    ("file", "source"),
    [("plugin.py", PLUGIN), ("all.py", SPIDERS), ("helpers.py", HELPERS)],
    ids=["plugin", "spiders", "helpers"],
)
def test_just_the_marked_lines_are_named(report, file, source):
    lines = dedent(source).splitlines()
    marked = {
        (number, line.rpartition("# ")[2]) for number, line in enumerate(lines, 1) if "# " in line
    }
    named = {
        (int(number), HEADINGS[section.partition(":")[0]])
        for section in report.split("\n\n")
        for number in re.findall(rf"{file}, line (\d+)", section)
    }
    assert named == marked, report


def test_a_fault_names_its_cause_and_only_the_spider_that_meets_it(report):
    assert "`motor.absent`: minicrawl's ExecutionEngine has no absent.\n  Spider: teas\n" in report
    assert "minicrawl's Scheduler has no peek.\n  Spider: cups\n" in report
