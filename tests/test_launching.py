"""Crawls from forks and threads, and one after another in a process."""

import json
import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

import minicrawl
from minicrawl.crawler import Crawler, CrawlerRunner
from minicrawl.settings import Settings
from tests.support import cli
from tests.support.crawling import spider
from tests.support.simulation import Simulation

PRELUDE = """
import json, multiprocessing, os, signal, sys, threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
import minicrawl
from minicrawl.crawler import AsyncCrawlerProcess, CrawlerProcess, CrawlerRunner

FORK = multiprocessing.get_context("fork")

class Pages(minicrawl.Spider):
    name = "pages"
    start_urls = [f"{sys.argv[1]}?{number}" for number in range(3)]

    def parse(self, response):
        yield {"text": response.text}

def streamed(_=None):
    return len(list(minicrawl.crawl(Pages)))

def processed(_=None, process=None):
    process = process or CrawlerProcess({"LOG_LEVEL": "WARNING"})
    crawler = process.create_crawler(Pages)
    process.crawl(crawler)
    process.start()
    return crawler.stats.get_value("item_scraped_count")

def say(*values):
    print(json.dumps(values), flush=True)

def in_child(function):
    child = FORK.Process(target=lambda: say(function()))
    child.start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0
"""


@pytest.fixture
def script(site, tmp_path):
    """Runs source that must log nothing, and gives what it said."""
    site["/"] = "page"

    def run(source):
        path = cli.write(tmp_path / "script.py", PRELUDE + dedent(source))
        done = subprocess.run(
            [sys.executable, "-W", "ignore:This process:DeprecationWarning", path, site.url()],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": str(Path(minicrawl.__file__).parents[1])},
            capture_output=True,
            text=True,
            timeout=50,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return [json.loads(line) for line in done.stdout.splitlines()]

    return run


def test_children_crawl_before_and_after_the_parent(script):
    said = script("""
        def with_runner():
            from twisted.internet import reactor
            crawler = CrawlerRunner().create_crawler(Pages)
            CrawlerRunner().crawl(crawler).addBoth(lambda _: reactor.stop())
            reactor.run()
            return crawler.stats.get_value("item_scraped_count")

        in_child(streamed)
        say(processed())
        in_child(streamed)
        say(streamed())
        for function in (streamed, processed, with_runner, lambda: in_child(streamed) or 3):
            in_child(function)
        say(streamed())
    """)
    assert said == [[3]] * 10


@pytest.mark.parametrize("workers", [1, 2])
def test_a_pool_that_forks_in_the_middle_of_a_crawl(script, workers):
    said = script(f"""
        with ProcessPoolExecutor(2, FORK) as pool:
            items = minicrawl.crawl(Pages, settings={{"WORKERS": {workers}}})
            say(*[future.result() for future in [pool.submit(streamed) for _ in items]])
    """)
    assert said == [[3, 3, 3]]


def test_children_do_not_share_a_reactor_that_the_parent_imported(script):
    said = script("""
        from twisted.internet import reactor

        for function in (streamed, processed):
            with ProcessPoolExecutor(3, FORK) as pool:
                say(*pool.map(function, range(6)))
    """)
    assert said == [[3] * 6] * 2


def test_a_child_keeps_what_was_set_up_for_it(script):
    said = script("""
        process = CrawlerProcess({"LOG_LEVEL": "WARNING"})
        from twisted.internet import reactor
        reactor.callLater(0, say, "kept")
        in_child(processed)
    """)
    assert said == [["kept"], [3]]


def test_a_child_does_not_write_what_waits_in_its_parents_buffers(script, tmp_path):
    script("""
        def with_workers():
            global own
            own = open("child.txt", "w")
            Pages.parse = lambda self, response: {"written": own.write("page;")}
            return len(list(minicrawl.crawl(Pages, settings={"WORKERS": 2})))

        with open("parent.txt", "w") as results:
            results.write("header;")
            in_child(processed)
            in_child(with_workers)
    """)
    assert (tmp_path / "parent.txt").read_text() == "header;"
    assert (tmp_path / "child.txt").read_text() == "page;" * 3


def test_a_child_cannot_read_on_in_the_parents_crawl(script):
    [[message], [count]] = script("""
        items = iter(minicrawl.crawl(Pages))
        next(items)

        def read_on():
            try:
                list(items)
            except RuntimeError as error:
                return str(error)

        in_child(read_on)
        say(len(list(items)))
    """)
    assert "Call crawl() after the fork" in message
    assert count == 2


@pytest.mark.parametrize("reactor", ["", "from twisted.internet import reactor"])
def test_processes_run_one_after_another_and_leave_nothing_behind(script, reactor):
    [counts, open_files, [has_its_handler]] = script(f"""
        {reactor}
        signal.signal(signal.SIGTERM, say)
        reused = CrawlerProcess({{"LOG_LEVEL": "WARNING"}})
        counts = [processed(process=reused), processed(process=reused)]
        before = len(os.listdir("/dev/fd"))
        with ThreadPoolExecutor(1) as thread:
            counts += thread.map(processed, range(2))
        counts += [processed(), processed()]
        say(*counts)
        say(before, len(os.listdir("/dev/fd")))
        say(signal.getsignal(signal.SIGTERM) is say and signal.set_wakeup_fd(-1) == -1)
    """)
    assert counts == [3] * 6
    assert open_files[1] <= open_files[0]
    assert has_its_handler


def test_async_processes_run_one_after_another(script):
    said = script("""
        for workers in (1, 2, 1):
            process = AsyncCrawlerProcess({"LOG_LEVEL": "WARNING", "WORKERS": workers})
            say(processed(process=process))
    """)
    assert said == [[3]] * 3


def test_a_process_is_started_in_a_thread_and_a_rival_is_told_what_to_use(script):
    [[message], [count]] = script("""
        first, rival = (AsyncCrawlerProcess({"LOG_LEVEL": "WARNING"}) for _ in range(2))
        from twisted.internet import error, reactor

        def start_rival():
            try:
                rival.start(stop_after_crawl=False)
            except error.ReactorAlreadyRunning as refusal:
                say(str(refusal))

        reactor.callWhenRunning(start_rival)
        first.crawl(crawler := first.create_crawler(Pages))
        with ThreadPoolExecutor() as thread:
            thread.submit(first.start).result()
        say(crawler.stats.get_value("item_scraped_count"))
    """)
    assert "minicrawl.crawl()" in message
    assert count == 3


def test_a_process_after_the_programs_own_run_of_the_reactor_says_what_to_use(script):
    [[message]] = script("""
        from twisted.internet import error, reactor

        reactor.callWhenRunning(reactor.stop)
        reactor.run()
        try:
            processed()
        except error.ReactorNotRestartable as refusal:
            say(str(refusal))
    """)
    assert "minicrawl.crawl()" in message


def test_a_ready_crawler_gets_the_runners_settings_where_it_has_none_as_high():
    settings = Settings({"DOWNLOAD_DELAY": 4, "A": "runner", "B": "runner", "NEW": ["runner"]})
    settings.set("C", "runner", "cmdline")
    crawler = Crawler(spider(custom_settings={"B": "spider"}), {"A": "own", "C": "own"})
    assert CrawlerRunner(settings).create_crawler(crawler) is crawler
    names = ["DOWNLOAD_DELAY", "A", "B", "C", "NEW"]
    assert [crawler.settings[name] for name in names] == [4, "own", "spider", "runner", ["runner"]]
    assert crawler.settings["NEW"] is not settings["NEW"]


def test_an_error_of_djangos_orm_is_logged_with_the_setting_that_mends_it(caplog):
    refusal = type("SynchronousOnlyOperation", (Exception,), {})
    refusal.__module__ = "django.core.exceptions"

    def parse(self, response):
        raise refusal

    Simulation(spider(start_urls=["http://a.test/"], parse=parse)).run()
    assert caplog.text.count("Set TWISTED_REACTOR = None") == 1
