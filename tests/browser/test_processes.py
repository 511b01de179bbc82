"""A browser that is lost is replaced, and none outlives its crawl."""

import json
import re
import signal
import threading
import time
from contextlib import suppress

import psutil
import pytest

from tests.support import cli
from tests.support.scripts import showing, text_of

SPIDER = """
    import minicrawl

    class Teas(minicrawl.Spider):
        name = "teas"

        def start_requests(self):
            for n in range(3):
                yield minicrawl.Request(f"{self.origin}/?{n}", meta={"render": {"timeout": 12}})

        def parse(self, response):
            yield {"name": response.css("h1::text").get()}
"""


@pytest.fixture
def start(site, tmp_path):
    """Starts a crawl, and gives it with its descendants once a page waits for its data."""
    is_waiting = threading.Event()
    may_answer = threading.Event()

    def name(visit):
        is_waiting.set()
        may_answer.wait(60)
        return "Kettle"

    def start(*words, then):
        words = ("runspider", "teas.py", f"-aorigin={site.origin}", "-Oteas.json", *words)
        crawl = cli.start(*words, "-sRETRY_ENABLED=0", "-sRENDER_MAX_PAGES=1", cwd=tmp_path)
        assert is_waiting.wait(60)
        family = psutil.Process(crawl.pid).children(recursive=True)
        then(crawl, family)
        may_answer.set()
        return cli.finish(crawl, 100), family

    site["/"] = showing(text_of("/name"))
    site["/name"] = name
    cli.write(tmp_path / "teas.py", SPIDER)
    return start


def part_of(process):
    with suppress(psutil.Error):
        words = " ".join(process.cmdline())
        if "--type=renderer" in words:
            return "renderer"
        if "run-driver" in words:
            return "driver"
        if "--remote-debugging-pipe" in words and "--type=" not in words:
            return "browser"
    return None


def survivors(family):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 20
    while (family := list(filter(is_alive, family))) and time.monotonic() < deadline:
        time.sleep(0.1)
    return family


@pytest.mark.parametrize(
    ("part", "blow"),
    [
        ("renderer", signal.SIGKILL),
        ("browser", signal.SIGKILL),
        ("driver", signal.SIGKILL),
        ("browser", signal.SIGSTOP),
    ],
)
def test_the_pages_of_a_lost_browser_are_rendered_again(start, tmp_path, part, blow):
    def strike(crawl, family):
        victims = [each for each in family if part_of(each) == part]
        assert victims
        for victim in victims:
            with suppress(psutil.NoSuchProcess):  # A spare renderer may end by itself.
                victim.send_signal(blow)

    result, family = start(then=strike)
    assert result.returncode == 0, result.stderr
    assert json.loads((tmp_path / "teas.json").read_text()) == [{"name": "Kettle"}] * 3
    # A new tab may be opened in a process whose death has not been noticed yet.
    assert re.search(r"'render/browser_lost': [12]\b", result.stderr), result.stderr
    assert "Traceback" not in result.stderr
    assert survivors(family) == []


@pytest.mark.parametrize("workers", [1, 2])
def test_no_browser_outlives_a_kill(start, workers):
    result, family = start(f"--workers={workers}", then=lambda crawl, family: crawl.kill())
    assert result.returncode == -signal.SIGKILL
    assert len(family) > 3
    assert survivors(family) == []


@pytest.mark.parametrize("workers", [1, 2])
def test_without_a_browser_a_job_says_how_to_get_one_and_loses_nothing(site, tmp_path, workers):
    site["/"] = showing("'Kettle'")
    cli.write(tmp_path / "teas.py", SPIDER)
    words = ("runspider", "teas.py", f"-aorigin={site.origin}", "-Oteas.json", "-sJOBDIR=job")
    nowhere = {"PATH": str(tmp_path), "PLAYWRIGHT_BROWSERS_PATH": str(tmp_path)}
    result = cli.run(*words, f"--workers={workers}", cwd=tmp_path, env=nowhere)
    assert result.returncode == 1
    assert "playwright install --with-deps chromium" in result.stderr
    assert "Traceback" not in result.stderr
    assert cli.run(*words, cwd=tmp_path).returncode == 0
    assert json.loads((tmp_path / "teas.json").read_text()) == [{"name": "Kettle"}] * 3


@pytest.mark.parametrize(
    "words",
    [
        ["fetch"],
        ["shell", "-c", "response.css('h1::text').get()"],
        ["parse", "--spider=teas.py"],
        ["trace", "--spider=teas.py"],
    ],
    ids=lambda words: words[0],
)
def test_commands_take_render(site, tmp_path, words):
    site["/"] = showing("'Ket' + 'tle'")
    cli.write(tmp_path / "teas.py", SPIDER)
    result = cli.run(*words, "--render", site.url(), cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert "Kettle" in result.stdout
