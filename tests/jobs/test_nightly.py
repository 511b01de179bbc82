"""One command, night after night: --anew, placeholders in JOBDIR, and other arguments."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from minicrawl._jobs.redis.joining import Intent
from minicrawl._jobs.redis.server import Server
from tests.support import cli
from tests.support.feeds import read

SPIDER = """
    import minicrawl

    class Shop(minicrawl.Spider):
        name = "shop"
        custom_settings = {"ROBOTSTXT_OBEY": False}

        def start_requests(self):
            yield minicrawl.Request(self.origin + "/0")

        def parse(self, response):
            yield {"text": response.css("p::text").get()}
            yield from response.follow_all(css="a")
"""
BROKEN_START = """
        def start_requests(self):
            yield from ({"text": number} for number in range(40))
            raise OSError("the list of pages broke off")
"""
ONE_BAD_PAGE = """
            if response.url.endswith("/0"):
                yield {"text": object() if self.mishap == "item" else 1 / 0}
"""
STOP_EARLY = "-sCLOSESPIDER_PAGECOUNT=1"


@pytest.fixture
def crawl(launcher, site, tmp_path):
    cli.write(tmp_path / "shop.py", SPIDER)
    site["/0"] = '<p>first</p><a href="/1">'
    site["/1"] = "<p>second</p>"

    def crawl(*options, status=0):
        words = ["runspider", "shop.py", f"-aorigin={site.origin}", *options]
        result = launcher.run(*words, cwd=tmp_path)
        assert result.returncode == status, result.stderr
        return result.stderr

    return crawl


def test_a_directory_resumes_or_starts_anew(crawl, site, tmp_path):
    night = ("--anew", "-sJOBDIR=jobs/%(name)s", "-Oitems.json", "-oall.jsonl")
    crawl(*night, STOP_EARLY, "-atoken=hunter2", "-aregion=north")
    other = cli.write(tmp_path / "jobs" / "shop" / "notes.json", "{}")
    assert b"hunter2" not in other.with_name("job.sqlite").read_bytes()
    log = crawl(*night, "-atoken=other", "-aextra=1", "-LWARNING")
    assert "extra is new, region is missing, token differs" in log
    assert site.targets == ["/0", "/1"]
    site["/1"] = "<p>changed</p>"
    assert "other values" not in crawl(*night, "--workers=2")
    assert read(tmp_path / "items.json") == [{"text": "first"}, {"text": "changed"}]
    assert len(read(tmp_path / "all.jsonl")) == 4
    assert other.read_text() == "{}"
    assert [each.name for each in (tmp_path / "jobs").iterdir()] == ["shop"]


def test_redis_starts_anew_but_not_for_a_late_machine(crawl, site, redis_server):
    job = f"-sJOB_STORE_URL={redis_server.url}"
    crawl(job, "--anew", STOP_EARLY, "-atoken=one")
    assert "token differs" in crawl(job, "--anew", "-sJOB_ANEW_AFTER=0", "-atoken=two")
    assert "counts as late" in crawl(job, "--anew")
    assert site.targets == ["/0", "/1"]
    crawl(job, "--anew", "-sJOB_ANEW_AFTER=0")
    assert site.targets == ["/0", "/1"] * 2
    # As a kill leaves it half way through the clearing.
    redis_server.client.hset("minicrawl:shop:job", "clearing", "old")
    redis_server.client.hdel("minicrawl:shop:job", "id")
    redis_server.client.delete("minicrawl:shop:hosts")
    crawl(job)
    assert site.targets == ["/0", "/1"] * 3


def test_anew_needs_a_job(crawl):
    assert "--anew is for a job" in crawl("--anew", status=2)


@pytest.mark.parametrize("options", [["-ato=.."], ["-ato=../up"], ["-ato="], []])
def test_a_value_cannot_lead_out_of_the_folder(crawl, options, tmp_path):
    assert "JOBDIR uses %(to)s" in crawl("-sJOBDIR=jobs/%(to)s/job", *options, status=2)
    assert list(tmp_path.rglob("job.sqlite")) == []


def test_a_literal_percent_sign_keeps_its_job(crawl, site, tmp_path):
    crawl("-sJOBDIR=100%%_a%20b%s", STOP_EARLY)
    (tmp_path / "100%%_a%20b%s").rename(tmp_path / "%(name)s")
    assert "really called" in crawl("-sJOBDIR=%(name)s")
    assert site.targets == ["/0", "/1"]


def test_machines_that_start_anew_at_once_share_one_job(redis_server):
    async def join_together(count):
        servers = [Server(redis_server.url, "s") for _ in range(count)]
        jobs = await asyncio.gather(*(each.join("s", False, Intent({}, 0)) for each in servers))
        for server in servers:
            await server.redis.aclose()
        return {job["id"] for job in jobs}

    with ThreadPoolExecutor(1) as thread:  # The reactor has this thread's loop.
        [old] = thread.submit(asyncio.run, join_together(1)).result()
        redis_server.client.hset("minicrawl:s:job", "finished", 1)
        redis_server.client.mset({f"minicrawl:s:marks:{number}": "" for number in range(5000)})
        [new] = thread.submit(asyncio.run, join_together(4)).result()
    assert new != old
    assert sorted(redis_server.client.keys()) == ["minicrawl:s:job", "minicrawl:s:keys"]


def test_a_start_that_raises_half_way_replaces_nothing(crawl, tmp_path):
    cli.write(tmp_path / "shop.py", SPIDER + BROKEN_START)
    old = cli.write(tmp_path / "items.jsonl", '{"text": "yesterday"}\n')
    crawl("-Oitems.jsonl", status=1)
    assert read(old) == [{"text": "yesterday"}]
    assert len(read(tmp_path / "items.jsonl.rejected")) == 40


@pytest.mark.parametrize("store", ["directory", "redis"])
@pytest.mark.parametrize(
    ("mishap", "status", "words"),
    [
        ("item", 1, "1  an item was not written in another run of the job"),
        ("error", 0, "In other runs of the job, your code raised for 1 page"),
    ],
)
def test_the_last_run_tells_what_an_earlier_one_lost(
    crawl, site, tmp_path, request, store, mishap, status, words
):
    cli.write(tmp_path / "shop.py", SPIDER + ONE_BAD_PAGE)
    site["/0"] = "<p>first</p>" + "".join(f'<a href="/1?{number}">' for number in range(20))
    night = [f"-amishap={mishap}", "-oitems.jsonl", "-sJOBDIR=job"]
    if store == "redis":
        night[-1] = f"-sJOB_STORE_URL={request.getfixturevalue('redis_server').url}"
    crawl(*night, STOP_EARLY, "-sCONCURRENT_REQUESTS=1", status=1)
    assert words in crawl(*night, status=status)
