"""minicrawl ctl, on crawls that a far-off request keeps open."""

import time
from contextlib import ExitStack

import pytest

from tests.support import cli

SPIDER = """
    import time
    import minicrawl

    class Waiting(minicrawl.Spider):
        name = "waiting"
        allowed_domains = ["127.0.0.1"]
        custom_settings = {"ROBOTSTXT_OBEY": False}

        def start_requests(self):
            yield minicrawl.Request(self.origin + "/far", meta={"not_before": time.time() + 900})

        def parse(self, response):
            self.logger.debug("Parsed %s", response.url)
            yield {"url": response.url, "at": time.time()}
            while "block" in response.url and not self.is_released():
                time.sleep(0.02)

        def is_released(self):
            import os
            return os.path.exists("released")
"""


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.03)


@pytest.fixture
def start(site, tmp_path):
    cli.write(tmp_path / "waiting.py", SPIDER)
    for path in ("/a", "/b", "/block"):
        site[path] = "page"
    with ExitStack() as stack:

        def start(*options):
            words = ["runspider", "waiting.py", f"-aorigin={site.origin}", *options]
            process = stack.enter_context(cli.start(*words, cwd=tmp_path))
            stack.callback(process.kill)
            return process

        yield start


@pytest.mark.parametrize("store", ["directory", "redis"])
def test_each_order_is_obeyed(store, request, start, launcher, site, tmp_path):
    if store == "redis":
        job = request.getfixturevalue("redis_server").url
        crawls = [start(f"-sJOB_STORE_URL={job}") for _ in range(2)]
    else:
        job = "job"
        crawls = [start("-sJOBDIR=job", "--workers=2")]

    def ctl(*words):
        return launcher.run("ctl", job, *words, cwd=tmp_path)

    wait_until(lambda: ctl("status").stdout.count("running") == len(crawls))
    assert ctl("pause").stdout.count("paused") == len(crawls)
    assert ctl("add", site.url("/a")).returncode == 0
    assert ctl("add", site.url("/b")).returncode == 0
    again = ctl("add", site.url("/a"))
    assert (again.returncode, "has had it" in again.stderr) == (1, True)
    assert "allowed_domains" in ctl("add", "http://elsewhere.test/").stderr
    assert ctl("set", "LOG_LEVEL=DEBUG").returncode == 0
    assert ctl("set", "DOWNLOAD_DELAY=900").returncode == 0
    assert site.targets == []
    assert ctl("resume").returncode == 0
    wait_until(lambda: "1 item" in ctl("status").stdout)
    assert ctl("stop").stdout.count("stopping") == len(crawls)
    ends = [cli.finish(crawl) for crawl in crawls]
    assert [end.returncode for end in ends] == [0] * len(crawls), ends
    assert len(site.targets) == 1, "the delay holds the other page"
    assert any("Parsed" in end.stderr for end in ends)
    late = ctl("pause")
    assert (late.returncode, "No crawl is running" in late.stderr) == (1, True)


def test_no_order_outlives_its_run(start, launcher, site, tmp_path):
    def ctl(*words):
        return launcher.run("ctl", "job", *words, cwd=tmp_path)

    crawl = start("-sJOBDIR=job")
    wait_until(lambda: ctl("status").returncode == 0)
    assert (tmp_path / "job" / "job.control").stat().st_mode & 0o077 == 0
    ctl("add", site.url("/block"), "--timeout=1")
    wait_until(lambda: "withdrawn" in ctl("status", "--timeout=0.3").stderr)
    assert "The order is withdrawn" in ctl("stop", "--timeout=0.1").stderr
    (tmp_path / "released").touch()
    assert "running" in ctl("status").stdout
    second = launcher.run("runspider", "waiting.py", "--anew", "-sJOBDIR=job", cwd=tmp_path)
    assert (second.returncode, "Another process" in second.stderr) == (2, True)
    ctl("pause")
    ctl("set", "DOWNLOAD_DELAY=900")
    ctl("add", site.url("/a"))
    crawl.kill()
    crawl.wait()
    assert "No crawl is running" in ctl("stop").stderr
    start("-sJOBDIR=job")
    wait_until(lambda: "/a" in site.targets)
    assert "running" in ctl("status").stdout
    assert "/far" not in site.targets


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["set", "USER_AGENT=x"], "cannot be changed"),
        (["set", "DOWNLOAD_DELAY=nan"], "0 or more"),
        (["set", "CONCURRENT_REQUESTS=0"], "1 or more"),
        (["add", "data:,x"], "Give a whole URL"),
        (["add"], "takes one URL"),
        (["halt"], "one of: status"),
        (["status"], "There is no job"),
    ],
)
def test_a_wrong_order_is_refused(words, message, launcher, tmp_path):
    result = launcher.run("ctl", "job", *words, cwd=tmp_path)
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
    assert list(tmp_path.iterdir()) == []
