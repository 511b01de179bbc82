import json
import re
import signal
import threading

import pytest

from tests.support import cli

pytestmark = pytest.mark.fresh_python

SPIDER = """
    import minicrawl

    class Shop(minicrawl.Spider):
        name = "shop"

        def __init__(self, url, divisor="1"):
            super().__init__(start_urls=[url], divisor=int(divisor))

        def parse(self, response):
            yield {"share": 6 // self.divisor, "bot": self.settings["BOT_NAME"]}
"""

ENDLESS = """
    import atexit
    import minicrawl

    left_open = open("notes.txt", "w")
    atexit.register(left_open.write, "last words")

    class Endless(minicrawl.Spider):
        name = "endless"

        def parse(self, response):
            yield {"text": response.text}
            yield response.request.replace(dont_filter=True)
"""


def test_a_generated_project_runs_as_it_stands(command, project, site, tmp_path):
    site["/"] = "<title> Café </title>"
    command("genspider", "shop", site.url())
    result = cli.run("crawl", "shop", "-O", "a.json", "--logfile", "log", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, "")
    assert json.loads((tmp_path / "a.json").read_bytes()) == [{"url": site.url(), "title": "Café"}]
    log = (tmp_path / "log").read_text()
    assert "INFO" in log and "WARNING" not in log and "INFO" not in result.stderr


def test_runspider_takes_arguments_and_settings(site, tmp_path):
    site["/"] = "page"
    cli.write(tmp_path / "json.py", SPIDER)  # Named like a module that the crawl needs.
    words = f"runspider json.py -a url={site.url()} -a divisor=2 -s BOT_NAME=me -o -:jl --nolog"
    result = cli.run(*words.split(), cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert json.loads(result.stdout) == {"share": 3, "bot": "me"}


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("crawl shpo", 2, "Did you mean 'shop'?"),
        ("crawl shop", 2, "'url'. Give the spider's arguments as -a"),
        ("crawl shop -L LOUD", 2, "LOG_LEVEL must be"),
        ('crawl shop -a url=URL -s ITEM_PIPELINES={"store.Gone":1}', 2, "named in ITEM_PIPELINES"),
        ("crawl shop -a url=URL -a divisor=two", 1, "minicrawl: ValueError"),
        ("crawl shop -a url=URL -o /proc/none/a.json", 2, "cannot be written"),
        ("crawl shop -a url=URL -o ./old.json", 2, "is the same file as"),
        ("runspider missing.py", 2, "no file missing.py"),
        ("runspider store/items.py", 2, "defines no spider"),
    ],
)
def test_a_crawl_that_cannot_start(project, site, tmp_path, words, status, message):
    cli.write(project / "spiders/shop.py", SPIDER)
    old = cli.write(tmp_path / "old.json", "[1]")
    result = cli.run(*words.replace("URL", site.url()).split(), "-O", old, cwd=tmp_path)
    assert result.returncode == status
    assert result.stderr.count(message) == 1
    assert not re.search(r"Traceback|crawler\.py|pathlib", result.stderr)
    assert (old.read_text(), site.visits) == ("[1]", [])


def test_a_callback_that_raises_exits_with_1(site, tmp_path):
    site["/"] = "page"
    path = cli.write(tmp_path / "shop.py", SPIDER)
    result = cli.run("runspider", path, "-a", f"url={site.url()}", "-a", "divisor=0", cwd=tmp_path)
    assert result.returncode == 1
    assert "ZeroDivisionError" in result.stderr


@pytest.fixture
def held_crawl(site, tmp_path):
    """A crawl whose first request is in hand, and the event that lets the site answer it."""
    asked, release = threading.Event(), threading.Event()

    def hold(visit):
        asked.set()
        release.wait(30)
        return "late"

    site["/"] = hold
    path = cli.write(tmp_path / "endless.py", ENDLESS)
    words = "runspider", path, "-a", f"start_urls={site.url()}", "-O", "items.json"
    with cli.start(*words, cwd=tmp_path) as process:
        try:
            assert asked.wait(30)
            yield process, release
        finally:
            process.kill()
            release.set()


def interrupt(process, number):
    process.send_signal(number)
    assert any("Closing spider" in line for line in process.stderr)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_one_signal_finishes_the_work_in_hand(held_crawl, site, tmp_path, number):
    process, release = held_crawl
    interrupt(process, number)
    release.set()
    assert "Traceback" not in process.stderr.read()
    assert process.wait() == -number
    assert json.loads((tmp_path / "items.json").read_text()) == [{"text": "late"}]
    assert (tmp_path / "notes.txt").read_text() == "last words"
    assert site.targets == ["/"]


def test_a_second_signal_stops_at_once(held_crawl):
    process, _ = held_crawl
    interrupt(process, signal.SIGINT)
    process.send_signal(signal.SIGINT)
    assert process.wait(10) == -signal.SIGINT
