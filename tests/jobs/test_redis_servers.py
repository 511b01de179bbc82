"""Servers as they are really run: with failover, slow lines, users, limits and older jobs."""

import json
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path

import pytest

from minicrawl._jobs.redis.server import JobError
from minicrawl._jobs.redis.stored import StoredJob
from minicrawl.exceptions import ConfigurationError
from tests.support import cli
from tests.support.redis import Line, RedisServer
from tests.support.redis_steps import Fleet, lent, request

# redis_format_1.json has the commands that rebuild a job of this spider, killed at page 5.
TREE = """
import minicrawl

class S(minicrawl.Spider):
    name = "s"
    start_urls = ["data:,0"]

    def parse(self, response):
        page = int(response.text)
        yield {"page": page}
        for link in (1, 2 * page + 1, 2 * page + 2):
            if link < 12:
                yield minicrawl.Request(f"data:,{link}")
"""


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start_server(stack, tmp_path_factory):
    def start(*options):
        folder = tmp_path_factory.mktemp("redis")
        return stack.enter_context(RedisServer(folder, "--repl-diskless-sync-delay", 0, *options))

    return start


@pytest.fixture
def fleet(redis_server):
    with Fleet(redis_server.url) as fleet:
        yield fleet


@pytest.fixture
def crawl(tmp_path):
    words = ["runspider", cli.write(tmp_path / "s.py", TREE), "-sJOB_KEEP_ITEMS=1"]
    return lambda url: cli.run(*words, f"-sJOB_STORE_URL={url}", cwd=tmp_path)


@pytest.fixture
def job(redis_server, tmp_path):
    return lambda *options: cli.run("job", redis_server.url, *options, cwd=tmp_path)


def pages_in(path):
    return sorted(item["page"] for item in json.loads(path.read_text()))


def user(server, *rules):
    rules = ["reset", "on", ">word", "~minicrawl:*", "+@all", "-@dangerous", "+info", *rules]
    server.client.execute_command("ACL", "SETUSER", "app", *rules)
    return server.url.replace("//", "//app:word@")


def until(condition):
    while not condition():
        time.sleep(0.01)


@pytest.mark.parametrize("fate", ["read-only", "cut off", "gone", "hung"])
def test_a_failover_is_followed(start_server, stack, fleet, fate):
    old = start_server()
    new = start_server("--replicaof", "127.0.0.1", old.port)
    line = stack.enter_context(Line(old.port))
    member = fleet.join(line.url + "?socket_timeout=0.5")
    member.step(added=[request("kept")], wanted=1)
    until(lambda: new.client.exists("minicrawl:s:requests"))
    new.client.replicaof("NO", "ONE")
    new.client.script_flush()
    member.step(added=[request("never copied")])
    line.target = new.port
    if fate in ("gone", "hung"):
        old.process.send_signal(signal.SIGKILL if fate == "gone" else signal.SIGSTOP)
    else:
        old.client.config_set("replica-serve-stale-data", "no" if fate == "cut off" else "yes")
        old.client.flushall()  # An empty replica must not pass for a deleted job.
        old.client.replicaof("127.0.0.1", start_server("--requirepass", "x").port)
    assert member.step()["lost"]
    assert lent(fleet.join(line.url).step(wanted=5)) == ["kept"]


def test_a_job_whose_end_was_lost_is_not_called_finished(fleet):
    member = fleet.join()
    member.step(added=[request("page")], wanted=1)
    member.number += 1  # The step that the server has lost.
    with pytest.raises(JobError, match="not finished after all"):
        member.step(leave="finished")


def test_large_steps_answers_and_exports_cross_a_slow_line_once(redis_server, stack, fleet):
    """Each takes longer than the timeout and the lease."""
    size, line = 300_000, stack.enter_context(Line(redis_server.port))
    member, rival = fleet.join(line.url + "?socket_timeout=1"), fleet.join()
    text, item = "é" * (size // 2), {"text": "x" * size}
    rival.step(added=[request(text)])
    member.step(lease=1000)
    line.rate, line.on_data, line.carried = 200_000, rival.step, {"up": 0, "down": 0}
    answer = member.step(lease=1000, items=[("", "1"), ("", json.dumps(item))], wanted=1)
    assert (lent(answer), member.step()["lost"]) == ([text], False)

    async def export():
        return [item async for item in StoredJob(member.server).items()]

    assert fleet.run(export()) == [1, item]
    assert line.carried["up"] < 1.1 * size
    assert line.carried["down"] < 2.1 * size


def test_parts_that_the_server_has_lost_are_sent_again(redis_server, stack, fleet):
    client, line = redis_server.client, stack.enter_context(Line(redis_server.port))
    member, item = fleet.join(line.url), json.dumps(list(range(20_000)))

    def lose_parts():
        if keys := client.keys("*:upload:*"):
            client.delete(*keys)
            line.on_data = lambda: None

    line.on_data = lose_parts
    member.step(items=[("", item)])
    assert client.lrange("minicrawl:s:items", 0, -1) == [item]
    assert client.keys("*:upload:*") == []


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        (["--replicaof", "127.0.0.1", "{port}"], "address of the primary"),
        (["--replicaof", "127.0.0.1", "{port}", "--replica-serve-stale-data", "no"], "primary"),
        (["--rename-command", "EVAL", ""], "rename-command"),
        (["--rename-command", "EVALSHA", ""], "rename-command"),
        (["--rename-command", "ZPOPMIN", ""], "rename-command"),
    ],
)
def test_an_unfit_server_is_refused(start_server, fleet, options, fix):
    with pytest.raises(ConfigurationError, match=fix):
        fleet.join(start_server(*options).url)


def test_a_cluster_is_refused(tmp_path_factory, fleet):
    folder = tmp_path_factory.mktemp("cluster")
    with RedisServer(folder, "--cluster-enabled", "yes", highest_port=55535) as server:
        server.client.execute_command("CLUSTER", "ADDSLOTS", *range(16384))
        with pytest.raises(ConfigurationError, match="Cluster is not supported"):
            fleet.join(server.url)


def test_a_user_who_lacks_any_right_is_refused(redis_server, fleet):
    folder = files("minicrawl._jobs.redis")
    names = ("keys", "loans", "step", "upload", "download")
    source = "".join(folder.joinpath(f"{name}.lua").read_text() for name in names)
    commands = set(re.findall(r"\b(?:call|plain)\('([A-Z]+)'", source))
    assert len(commands) > 20
    for rule in ["-@scripting", "resetkeys", *(f"-{command}" for command in commands)]:
        with pytest.raises(ConfigurationError, match="ACL SETUSER"):
            fleet.join(user(redis_server, rule))
    assert redis_server.client.keys() == []


def test_a_refusal_exits_with_2_and_the_advice_works(redis_server, crawl):
    result = crawl(user(redis_server, "-@scripting"))
    assert (result.returncode, "ACL SETUSER" in result.stderr) == (2, True)
    assert crawl(user(redis_server)).returncode == 0


@pytest.mark.parametrize("rule", ["-@scripting", "-rpush", "resetkeys", "resetpass"])
def test_a_right_that_is_withdrawn_ends_the_crawl(redis_server, fleet, rule):
    client, member = redis_server.client, fleet.join(user(redis_server))
    user(redis_server, rule)
    client.client_kill_filter(user="app")
    with pytest.raises(JobError, match="Cannot use Redis"):
        member.step(added=[request("page", "a")], items=[("", "1")])
    if client.info()["redis_version"] >= "7":
        assert not client.exists("minicrawl:s:seen")


@pytest.mark.parametrize(
    ("policy", "rule", "warns"),
    [
        ("allkeys-lru", "-config", True),
        ("allkeys-random", "-info", True),
        ("volatile-lru", "-config", False),
        ("noeviction", "-config", False),
    ],
)
def test_a_policy_that_evicts_is_warned_of(start_server, fleet, caplog, policy, rule, warns):
    server = start_server("--maxmemory", "50mb", "--maxmemory-policy", policy)
    fleet.join(user(server, "+config", rule))
    assert ("may evict" in caplog.text) == warns


@pytest.mark.parametrize(
    "pattern",
    [
        *("items", "seen", "requests", "failed", "queue:*", "marks:*", "hosts", "ready"),
        *("members", "loans:*", "fetching:*", "news", "claims", "keys", "job"),
    ],
)
def test_a_lost_key_is_noticed_in_the_crawl_and_at_a_resume(redis_server, fleet, pattern):
    member = fleet.join()
    answer = member.step(added=[request(page, page) for page in "abc"], claims=["d"], wanted=2)
    first, second = (loan[0] for loan in answer["loans"])
    member.step(marks={first: "aa"}, items=[(first, "1")], failed={second: "x"}, facts={"a": ""})
    [key] = redis_server.client.keys(f"minicrawl:s:{pattern}")
    redis_server.client.delete(key)
    loss = f"lost its key '{key.removeprefix('minicrawl:s:')}'"
    with pytest.raises(ConfigurationError, match=loss):
        fleet.join()
    with pytest.raises(JobError, match="It is gone" if pattern == "job" else loss):
        member.step(done=[first], leave="finished")


@pytest.mark.parametrize("key", ["seen", "job"])
def test_a_job_that_lost_a_key_fails_its_export(redis_server, crawl, job, tmp_path, key):
    crawl(redis_server.url)
    redis_server.client.delete(f"minicrawl:s:{key}")
    result = job("--export", "all.json")
    assert (result.returncode, f"lost its key '{key}'" in result.stderr) == (1, True)
    assert pages_in(tmp_path / "all.json") == list(range(12))
    assert "lost its key" in job().stdout
    assert (job("--delete").returncode, redis_server.client.keys()) == (0, [])


def test_a_full_server_shows_exports_and_deletes(redis_server, crawl, job, tmp_path):
    crawl(redis_server.url)
    redis_server.client.config_set("maxmemory", 1)
    assert "Items   12" in job().stdout
    assert job("--export", "all.json").returncode == 0
    assert pages_in(tmp_path / "all.json") == list(range(12))
    assert (job("--delete").returncode, redis_server.client.keys()) == (0, [])


def test_a_user_who_may_only_read_can_export(redis_server, crawl, tmp_path):
    crawl(redis_server.url)
    url = user(redis_server, "-@all", "+@read", "+ping")
    assert cli.run("job", url, "--export", "all.json", cwd=tmp_path).returncode == 0
    assert pages_in(tmp_path / "all.json") == list(range(12))


@pytest.fixture
def old_job(redis_server):
    """The name of its dead machine."""
    for command in json.loads(Path(__file__).with_name("redis_format_1.json").read_text()):
        redis_server.client.execute_command(*(str(word).encode("latin-1") for word in command))
    return redis_server.client.zrange("minicrawl:s:members", 0, 0)[0]


def test_a_job_of_format_1_exports_and_resumes(redis_server, old_job, crawl, job, tmp_path):
    client = redis_server.client
    old_id, kept = client.hget("minicrawl:s:job", "id"), client.llen("minicrawl:s:items")
    client.zadd("minicrawl:s:members", {old_job: (time.time() + 3) * 1000})
    assert job("--export", "some.json").returncode == 0
    assert 0 < len(pages_in(tmp_path / "some.json")) == kept < 12
    assert crawl(redis_server.url).returncode == 0
    assert job("--export", "all.json").returncode == 0
    assert pages_in(tmp_path / "all.json") == list(range(12))
    assert client.hget("minicrawl:s:job", "id") != old_id


def test_an_upgraded_job_notices_a_lost_key(redis_server, old_job, fleet):
    member = fleet.join()
    redis_server.client.delete("minicrawl:s:items")
    with pytest.raises(JobError, match="lost its key 'items'"):
        member.step(items=[("", "1")])


def test_a_job_that_an_older_machine_runs_is_left_alone(redis_server, old_job, fleet):
    client = redis_server.client

    def has_ended_after_a_renewal():
        client.zadd("minicrawl:s:members", {old_job: (time.time() + 60) * 1000})
        return joining.done()

    client.zadd("minicrawl:s:members", {old_job: (time.time() + 60) * 1000})
    with ThreadPoolExecutor() as thread:
        joining = thread.submit(fleet.join)
        until(has_ended_after_a_renewal)
    with pytest.raises(ConfigurationError, match="An older minicrawl is running"):
        joining.result()
    assert client.hget("minicrawl:s:job", "version") == "1"
