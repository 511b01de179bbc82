"""Many machines, played by processes, on one job in Redis."""

import asyncio
import json
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import pairwise

import pytest
import redis
import trustme

from minicrawl._jobs.redis.server import Server
from minicrawl.exceptions import ConfigurationError
from tests.support import cli, consent
from tests.support.maze import Maze
from tests.support.redis import RedisServer
from tests.support.site import Reply

SPIDER = """
import os, minicrawl

class S(minicrawl.Spider):
    name = "s"

    def start_requests(self):
        yield minicrawl.Request(self.url)

    def parse(self, response):
        yield {"url": response.url, "pid": os.getpid()}
        yield from response.follow_all(css="a")
"""
IN_MEMORY = """
    def parse(self, response):
        self.crawler.engine.crawl(response.follow("/page?a", lambda page: {"url": "orphan"}))
        yield response.follow("/page?b", lambda page: {"url": "child"})
"""
DOWNLOADS = """
    async def parse(self, response):
        for number in range(3):
            await self.crawler.engine.download_async(response.follow(f"/page?{number}"))
"""


@pytest.fixture
def job(redis_server, tmp_path):
    return lambda *options: cli.run("job", redis_server.url, *options, cwd=tmp_path)


@pytest.fixture
def exported(job, tmp_path):
    def export(field):
        result = job("--export", "all.json")
        assert result.returncode == 0, result.stderr
        return sorted(item[field] for item in json.loads((tmp_path / "all.json").read_text()))

    return export


@pytest.fixture
def options(redis_server):
    return (f"-sJOB_STORE_URL={redis_server.url}", "-sJOB_KEEP_ITEMS=1", "-sJOB_LEASE_SECONDS=2")


@pytest.fixture
def machine(site, tmp_path, options):
    site["/"] = "".join(f'<a href="/page?{n}">' for n in range(12))
    site["/page"] = '<a href="/page?0">'
    words = ["runspider", cli.write(tmp_path / "s.py", SPIDER), "-a", f"url={site.url()}"]
    with ExitStack() as stack:

        def start(*more):
            process = stack.enter_context(cli.start(*words, *options, *more, cwd=tmp_path))
            stack.callback(process.kill)
            return process

        yield start


def together(machine, site, count, *options):
    """The first page is held back until every machine has joined."""
    joined, front = threading.Event(), site.pages["/"]
    site["/"] = lambda visit: joined.wait() and front
    processes = [machine(*options) for _ in range(count)]
    for process in processes:
        next(line for line in process.stderr if "opened" in line)
    joined.set()
    return [cli.finish(process) for process in processes]


def test_machines_share_the_pages_and_a_login_and_all_end_well(machine, site, exported, job):
    site["/"] = Reply(site.pages["/"], headers={"Set-Cookie": "session=abc"})
    site["/page"] = lambda visit: time.sleep(0.05) or '<a href="/page?0">'
    results = together(machine, site, 2, "-sCONCURRENT_REQUESTS_PER_DOMAIN=2")
    assert [result.returncode for result in results] == [0, 0]
    assert Counter(visit.headers["Cookie"] for visit in site.visits) == {None: 1, "session=abc": 12}
    assert len(set(exported("pid"))) == 2
    assert "Spider  s (finished)\nItems   13\nQueued  0\nLent    0\nDone    13" in job().stdout


@pytest.mark.parametrize(("machines", "workers"), [(4, 1), (2, 2)])
def test_the_crawl_delay_holds_across_machines(machine, site, machines, workers):
    site["/robots.txt"], times = "User-agent: *\nCrawl-delay: 0.1", []
    site["/page"] = lambda visit: times.append(time.monotonic()) or "page"
    together(machine, site, machines, "-sROBOTSTXT_OBEY=1", f"--workers={workers}")
    assert (site.targets.count("/robots.txt"), len(times)) == (1, 12)
    assert min(after - before for before, after in pairwise(times)) >= 0.1


def test_retry_after_pauses_every_machine(machine, site):
    replies, times = iter([Reply(status=429, headers={"Retry-After": "0.5"})]), []
    site["/page"] = lambda visit: times.append(time.monotonic()) or next(replies, "page")
    together(machine, site, 2, "-sCONCURRENT_REQUESTS_PER_DOMAIN=1")
    assert len(times) == 13
    assert times[1] - times[0] >= 0.5


def test_a_machine_that_got_no_work_blames_nothing(machine, site):
    site["/"] = "no links"
    logs = sorted(
        (each.stderr for each in together(machine, site, 2)), key=lambda s: "0 pages" in s
    )
    assert "The job keeps the items" in logs[0]
    assert logs[1].endswith("0 items\n  The job has had 1 item from all machines and runs.\n")


def test_no_page_behind_a_consent_step_is_lost(machine, site, exported):
    urls = consent.guard(site)
    together(machine, site, 2)
    assert exported("url") == urls


@pytest.mark.parametrize("workers", [1, 2])
def test_items_of_requests_in_memory_are_kept_though_a_lease_is_lost(
    machine, site, tmp_path, exported, redis_server, workers
):
    def lose_the_lease(visit):
        site["/"], client = "page", redis.Redis(port=redis_server.port)
        client.delete(*client.keys("minicrawl:s:member:*"))
        was_lost.wait()
        time.sleep(0.1)  # The workers hear of it a moment after the log.
        return "page"

    site["/"], was_lost = lose_the_lease, threading.Event()
    cli.write(tmp_path / "s.py", SPIDER + IN_MEMORY)
    process = machine("-sCONCURRENT_REQUESTS=1", f"--workers={workers}")
    next(line for line in process.stderr if "gone back to the queue" in line)
    was_lost.set()
    cli.finish(process)
    assert exported("url") == ["child", "orphan"]


@pytest.mark.parametrize("trouble", ["It is gone", "still away"])
def test_downloads_that_wait_for_a_turn_end_without_the_job(
    machine, site, tmp_path, redis_server, trouble
):
    def spoil(visit):
        site["/page"] = "page"
        if trouble == "It is gone":
            redis.Redis(port=redis_server.port).flushall()
        else:
            redis_server.kill()
            process.terminate()
        return "page"

    site["/page"] = spoil
    cli.write(tmp_path / "s.py", SPIDER + DOWNLOADS)
    process = machine("-sDOWNLOAD_DELAY=0.02", "-sJOB_LEASE_SECONDS=1")
    assert trouble in cli.finish(process).stderr
    assert len(site.visits) == 4


def test_another_machine_finishes_for_one_that_died_while_starting(
    site, tmp_path, options, exported
):
    maze = Maze(site, 200, tmp_path)
    assert maze.kill(1, 15, *options)
    assert maze.finish(*options).returncode == 0
    assert exported("id") == maze.ids


def test_machines_wait_for_a_server_that_restarts(site, tmp_path, options, exported, redis_server):
    maze, is_down = Maze(site, 200, tmp_path), threading.Event()
    maze.after(100, lambda: (redis_server.kill(), is_down.set()))
    with maze.start(*options) as process:
        is_down.wait()
        next(line for line in process.stderr if "Waiting for Redis" in line)
        redis_server.start()
        result = cli.finish(process)
    assert (result.returncode, exported("id")) == (0, maze.ids)
    assert "is back" in result.stderr


@pytest.mark.parametrize("setting", ["maxmemory", "min-replicas-to-write"])
def test_machines_wait_for_a_server_that_refuses_writes(
    machine, site, exported, redis_server, setting
):
    client, front = redis.Redis(port=redis_server.port), site.pages["/"]
    site["/"] = lambda visit: client.config_set(setting, 1) and front
    process = machine()
    assert any("Waiting for Redis" in line for line in process.stderr)
    client.config_set(setting, 0)
    assert (cli.finish(process).returncode, len(exported("url"))) == (0, 13)


@pytest.mark.parametrize(
    ("command", "cause"),
    [("ACL SETUSER default -@scripting", "ACL SETUSER"), ("DEL minicrawl:s:seen", "lost its key")],
)
def test_trouble_that_will_not_pass_ends_the_crawl(machine, site, redis_server, command, cause):
    front = site.pages["/"]
    site["/"] = lambda visit: redis_server.client.execute_command(*command.split()) and front
    result = cli.finish(machine())
    assert (result.returncode, cause in result.stderr) == (1, True), result.stderr


def test_a_user_needs_no_right_to_channels(machine, site, exported, redis_server):
    rules = ["on", "nopass", "~minicrawl:*", "+@all", "resetchannels"]
    redis.Redis(port=redis_server.port).execute_command("ACL", "SETUSER", "ann", *rules)
    url = redis_server.url.replace("//", "//ann:x@")
    results = together(machine, site, 2, f"-sJOB_STORE_URL={url}")
    assert [result.returncode for result in results] == [0, 0]
    assert len(exported("url")) == 13


def test_many_questions_at_once_are_not_taken_for_an_outage(redis_server, caplog):
    async def ask():
        server = Server(redis_server.url)
        async with server.redis:
            return await asyncio.gather(*(server.patiently(server.redis.ping) for _ in range(300)))

    with ThreadPoolExecutor() as thread:  # This thread's loop is the reactor's.
        assert thread.submit(asyncio.run, ask()).result() == [True] * 300
    assert "Waiting for Redis" not in caplog.text


def test_a_late_answer_after_a_lost_lease_does_no_harm(site, tmp_path, options, exported):
    maze, is_frozen = Maze(site, 200, tmp_path), threading.Event()
    with maze.start(*options) as sleeper:
        maze.after(60, lambda: (sleeper.send_signal(signal.SIGSTOP), is_frozen.set()))
        is_frozen.wait()
        other = maze.finish(*options)
        sleeper.send_signal(signal.SIGCONT)
        late = cli.finish(sleeper)
    assert (other.returncode, late.returncode, exported("id")) == (0, 0, maze.ids)
    assert "loans have gone back to the queue" in late.stderr


def test_a_machine_that_meets_its_limit_leaves_the_rest(machine, exported):
    assert "closespider_itemcount" in cli.finish(machine("-sCLOSESPIDER_ITEMCOUNT=5")).stderr
    assert len(exported("url")) == 5
    assert "began with JOB_KEEP_ITEMS=1" in cli.finish(machine("-sJOB_KEEP_ITEMS=0")).stderr
    cli.finish(machine())
    assert len(exported("url")) == len(set(exported("url"))) == 13


def test_failures_are_shown_and_can_be_tried_again(machine, site, job):
    site["/page"] = lambda visit: Reply(status=404 if visit.target.endswith("?3") else 200)
    cli.finish(machine())
    assert f"1  HTTP status 404, such as {site.url('/page?3')}" in job().stdout
    late = cli.finish(machine())
    assert (late.returncode, "is finished" in late.stderr) == (0, True)
    assert "Queued again: 1." in job("--retry-failed").stdout
    cli.finish(machine())
    assert site.targets[13:] == ["/page?3"]


def test_jobs_are_kept_apart_and_can_be_deleted(machine, site, job, redis_server):
    for name in ("a", "a:b*"):
        cli.finish(machine(f"-sJOB_NAME={name}"))
    assert len(site.targets) == 26
    assert "Choose a job with --name: a, a:b*." in job("--delete").stderr
    assert job("--delete", "--name=a").stdout == "Deleted the job 'a'.\n"
    assert "Job     a:b*\nSpider  s (finished)\nItems   13" in job().stdout
    job("--delete")
    assert redis.Redis(port=redis_server.port).keys() == []


@pytest.mark.fresh_python
def test_a_running_job_shows_its_workers_and_is_not_deleted(machine, site, job):
    arrived, may_answer = threading.Event(), threading.Event()
    site["/"] = lambda visit: arrived.set() or (may_answer.wait() and "page")
    process = machine()
    arrived.wait()
    shown, refusal = job().stdout, job("--delete").stderr
    may_answer.set()
    assert "Lent    1" in shown
    assert f"process {process.pid}" in shown
    assert "The job is running" in refusal


def test_a_newer_format_is_refused(machine, site, redis_server):
    redis.Redis(port=redis_server.port).hset("minicrawl:s:job", "version", 3)
    result = cli.finish(machine())
    assert (result.returncode, site.targets) == (2, [])
    assert "has format 3" in result.stderr


@pytest.mark.parametrize("rest", ["me:12/34@a.test", ":12#34@a.test", ":12?34@a.test", "a.test/x"])
def test_a_url_that_would_be_misread_is_refused(rest):
    with pytest.raises(ConfigurationError, match="URL is not valid"):
        Server(f"redis://{rest}")


def test_tls_and_passwords(machine, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    certificate.write_to_path(pem := tmp_path / "server.pem")
    tls = ["--port", 0, "--tls-port", "{port}", "--tls-cert-file", pem, "--tls-key-file", pem]
    with RedisServer(
        tmp_path, *tls, "--tls-auth-clients", "no", "--requirepass", "s3cret"
    ) as server:
        place = f"127.0.0.1:{server.port}"
        for url, cause in [
            (f"rediss://:wr0ng@{place}?ssl_ca_certs={ca}", "invalid username-password"),
            (f"rediss://:s3cret@{place}", "certificate verify failed"),
            (f"http://:s3cret@{place}", "The job's URL is not valid"),
        ]:
            result = cli.finish(machine(f"-sJOB_STORE_URL={url}", "-LDEBUG"))
            assert (result.returncode, cause in result.stderr) == (2, True), result.stderr
            assert not any(password in result.stderr for password in ("s3cret", "wr0ng"))
        result = cli.finish(machine(f"-sJOB_STORE_URL=rediss://:s3cret@{place}?ssl_ca_certs={ca}"))
    assert "13 pages, 13 items" in result.stderr
