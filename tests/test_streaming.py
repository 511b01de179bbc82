"""``minicrawl.crawl()``, in programs of their own, since the tests' reactor runs in this thread."""

import json
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest
import pytest_twisted
from jupyter_client.manager import start_new_kernel

import minicrawl
from minicrawl._async.coroutines import to_deferred
from tests.support import cli

PRELUDE = """
import sys
sys.path.insert(0, {root!r})
import asyncio, contextlib, itertools, json, logging, time
import minicrawl

class Pages(minicrawl.Spider):
    name = "pages"
    count = 3

    def start_requests(self):
        for number in range(self.count):
            yield minicrawl.Request(f"{url}?{{number}}", cb_kwargs={{"number": number}})

    async def parse(self, response, number):
        await asyncio.sleep(0)
        yield {{"number": number}}

class Endless(Pages):
    name = "endless"

    def parse(self, response, number):
        return ({{"number": each}} for each in itertools.count())

def numbers(items):
    return sorted(item["number"] for item in items)

def say(*values):
    print(json.dumps(values))
"""
WORKERS = pytest.mark.parametrize("workers", [1, 2])


@pytest.fixture
def prelude(site):
    site["/"] = "page"
    return PRELUDE.format(root=str(Path(minicrawl.__file__).parent.parent), url=site.url())


@pytest.fixture
def script(prelude, tmp_path):
    """Runs source, and gives what it said. Its log is kept as ``log``."""

    def run(source):
        path = cli.write(tmp_path / "script.py", prelude + dedent(source))
        done = subprocess.run(
            [sys.executable, path], cwd=tmp_path, capture_output=True, text=True, timeout=50
        )
        run.log = done.stderr
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    return run


@WORKERS
def test_again_and_again_plain_and_async_and_nested(script, workers):
    said = script(f"""
        def crawl(**arguments):
            return minicrawl.crawl(Pages, settings={{"WORKERS": {workers}}}, **arguments)

        async def main():
            say(numbers([item async for item in crawl()]), numbers(crawl(count=1)))

        say([numbers(crawl(count=1)) for _ in crawl(count=2)])
        asyncio.run(main())
        asyncio.run(main())
        say(logging.root.handlers)
    """)
    assert said == [[[[0], [0]]], [[0, 1, 2], [0]], [[0, 1, 2], [0]], [[]]]
    assert script.log == ""


@WORKERS
def test_the_crawl_waits_for_a_slow_loop(script, workers):
    [[ahead, items]] = script(f"""
        stream = minicrawl.crawl(Pages, settings={{"WORKERS": {workers}}}, count=600)
        items = iter(stream)
        first = next(items)
        while not stream.crawler.engine.paused:
            time.sleep(0.01)
        time.sleep(0.3)
        ahead = stream.crawler.stats.get_value("scheduler/dequeued")
        say(ahead, numbers([first, *items]))
    """)
    assert ahead < 300
    assert items == list(range(600))


@WORKERS
def test_leaving_the_loop_stops_even_an_endless_callback(script, workers):
    said = script(f"""
        def crawl():
            feeds = {{"out.json": {{"format": "json", "overwrite": True}}}}
            return minicrawl.crawl(Endless, settings={{"WORKERS": {workers}, "FEEDS": feeds}})

        def report(stream):
            with open("out.json") as feed:
                say(stream.crawler.stats.get_value("finish_reason"), bool(json.load(feed)))

        for item in (stream := crawl()):
            break
        report(stream)
        with contextlib.suppress(KeyboardInterrupt):
            for item in (stream := crawl()):
                raise KeyboardInterrupt
        report(stream)

        async def main():
            async with contextlib.aclosing(crawl()) as stream:
                async for item in stream:
                    break
            report(stream)
            async for item in (stream := crawl()):
                break
            return stream

        report(asyncio.run(main()))
    """)
    assert said == [["shutdown", True]] * 4
    assert script.log == ""


@WORKERS
def test_a_loop_left_open_at_exit_closes_its_feed(script, tmp_path, workers):
    script(f"""
        settings = {{"WORKERS": {workers}, "FEEDS": {{"out.json": {{"format": "json"}}}}}}
        items = iter(minicrawl.crawl(Endless, settings=settings))
        next(items)
    """)
    assert {"number": 0} in json.loads((tmp_path / "out.json").read_bytes())
    assert script.log == ""


def test_a_process_afterwards_is_refused_before_it_crawls(script):
    [[message]] = script("""
        from minicrawl.crawler import CrawlerProcess

        list(minicrawl.crawl(Pages))
        try:
            CrawlerProcess()
        except ValueError as error:
            say(str(error))
    """)
    assert "Use minicrawl.crawl() for this crawl too" in message


def test_a_timeout_stops_the_crawl(script):
    said = script("""
        class Silent(Pages):
            async def start(self):
                yield await asyncio.Future()

        async def read(stream):
            return [item async for item in stream]

        stream = minicrawl.crawl(Silent)
        with contextlib.suppress(asyncio.TimeoutError):
            asyncio.run(asyncio.wait_for(read(stream), 0.1))
        say(stream.crawler.stats.get_value("finish_reason"))
    """)
    assert said == [["shutdown"]]


@WORKERS
def test_a_failed_crawl_raises_after_its_items(script, workers):
    said = script(f"""
        class Broken(Pages):
            def parse(self, response, number):
                yield {{"number": 6 // number}}

        items = []
        try:
            items.extend(minicrawl.crawl(Broken, {{"WORKERS": {workers}}}))
        except minicrawl.CrawlFailed as error:
            say(numbers(items), str(error))
        try:
            list(minicrawl.crawl(Pages, settings={{"DOWNLOAD_DELAY": "slow"}}))
        except ValueError as error:
            say(str(error))
    """)
    assert said[0][0] == [3, 6]
    assert "failed.\n  1 x ZeroDivisionError in Broken.parse, such as http" in said[0][1]
    assert "2 items" in script.log
    assert "went to no feed" not in script.log
    assert "DOWNLOAD_DELAY must be a number" in said[1][0]


def test_the_feed_gets_an_item_before_the_loop_can_change_it(script, tmp_path):
    script("""
        for item in minicrawl.crawl(Pages, settings={"FEEDS": {"o.json": {"format": "json"}}}):
            item.clear()
    """)
    assert {"number": 2} in json.loads((tmp_path / "o.json").read_bytes())


@pytest.mark.parametrize(
    "before",
    [
        "import twisted.internet.reactor; Pages.parse = lambda s, r, number: {'number': number}",
        "from minicrawl.crawler import CrawlerProcess as P; p = P(); p.crawl(Pages); p.start()",
        "from minicrawl.crawler import AsyncCrawlerRunner as R\n"
        "async def main(): await R().crawl(Pages)\nasyncio.run(main())",
        "from minicrawl.testing import run_spider; run_spider(Pages, lambda request: '')",
    ],
)
def test_after_other_uses_of_the_reactor(script, before):
    after = "say(numbers(minicrawl.crawl(Pages)), len(run_spider(Pages, lambda r: '').items))"
    said = script(f"{before}\nfrom minicrawl.testing import run_spider\n{after}")
    assert said == [[[0, 1, 2], 3]]


def test_a_name_and_settings_from_the_project(script, tmp_path):
    cli.write(tmp_path / "minicrawl.cfg", "[settings]\ndefault = config")
    cli.write(tmp_path / "config.py", "SPIDER_MODULES = ['__main__']\nCLOSESPIDER_ITEMCOUNT = 2")
    said = script("""
        say(len(list(minicrawl.crawl("pages", settings={"LOG_LEVEL": "INFO"}))))
        say(len(list(minicrawl.crawl(Pages, settings=minicrawl.settings.Settings()))))
    """)
    assert said == [[2], [3]]
    assert script.log.count("opened") == 1


@pytest_twisted.ensureDeferred
async def test_on_the_reactor_itself_only_async_for_works():
    class One(minicrawl.Spider):
        name = "one"

        async def start(self):
            yield {"number": 1}

    async def read(stream):
        return [item async for item in stream]

    stream = minicrawl.crawl(One)
    with pytest.raises(RuntimeError, match="async for"):
        list(stream)
    assert await to_deferred(read(stream)) == [{"number": 1}]
    with pytest.raises(RuntimeError, match="has run"):
        await to_deferred(read(stream))


def test_in_a_notebook(prelude, tmp_path, monkeypatch):
    for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    cells = [
        prelude,
        "from minicrawl._async.reactor import get_reactor; get_reactor()",  # on the kernel's loop
        "say(numbers(minicrawl.crawl(Pages)))",
        "say(numbers([item async for item in minicrawl.crawl(Pages, count=2)]))",
        "say(numbers(minicrawl.crawl(Pages, settings={'WORKERS': 2})))",
        "for item in (stream := minicrawl.crawl(Endless)): break\nsay(stream.crawler.crawling)",
    ]
    printed = []

    def note(message):
        printed.append(message["content"].get("text", ""))

    manager, client = start_new_kernel(cwd=str(tmp_path))
    try:
        for cell in cells:
            reply = client.execute_interactive(cell, output_hook=note, timeout=30)
            assert reply["content"]["status"] == "ok", reply["content"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert "".join(printed).splitlines() == ["[[0, 1, 2]]", "[[0, 1]]", "[[0, 1, 2]]", "[false]"]


def test_importing_minicrawl_loads_no_crawler():
    code = "import sys, minicrawl; print('twisted' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
