"""Real processes, really killed."""

import resource
import signal

import pytest

from tests.support import cli
from tests.support.feeds import FORMATS, read
from tests.support.maze import Maze

JOB = ["-s", "JOBDIR=job"]


def ids(path):
    return sorted(item["id"] for item in read(path))


@pytest.fixture
def maze(site, tmp_path):
    return Maze(site, 400, tmp_path)


@pytest.mark.fresh_python
def test_each_item_is_in_each_feed_once_after_kills(maze, tmp_path):
    options = [*JOB, *(f"-Oitems.{kind}" for kind in FORMATS)]
    assert all(maze.kill(seed, 150, *options) for seed in range(4))
    assert maze.finish(*options).returncode == 0
    for kind in FORMATS:
        assert ids(tmp_path / f"items.{kind}") == maze.ids


def test_a_kill_repeats_at_most_a_hundred_finished_requests(maze):
    maze.finish()
    undisturbed = len(maze.site.visits)
    maze.site.visits.clear()
    with maze.start(*JOB) as process:
        maze.after(400, process.kill)
        cli.finish(process)
    maze.finish(*JOB)
    in_flight = 16
    assert len(maze.site.visits) <= undisturbed + 100 + in_flight


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_crawl_leaves_a_valid_feed_and_resumes(maze, tmp_path, number):
    with maze.start(*JOB, "-Oitems.json") as process:
        maze.after(100, lambda: process.send_signal(number))
        assert cli.finish(process).returncode == -number
    assert 0 < len(ids(tmp_path / "items.json")) < len(maze.ids)
    maze.finish(*JOB, "-Oitems.json")
    assert ids(tmp_path / "items.json") == maze.ids


@pytest.mark.parametrize("kind", ["csv", "xml"])
@pytest.mark.parametrize("room", [20_000, 200_000])
def test_a_full_disk_stops_the_crawl_and_it_resumes_whole(maze, tmp_path, kind, room):
    with maze.start(*JOB, f"-Oitems.{kind}") as process:
        maze.after(1, lambda: resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (room, room)))
        result = cli.finish(process)
    assert result.returncode == 1
    assert "Cannot" in result.stderr
    assert "Traceback" not in result.stderr
    assert maze.finish(*JOB, f"-Oitems.{kind}").returncode == 0
    assert ids(tmp_path / f"items.{kind}") == maze.ids


def test_a_second_process_is_refused(maze, tmp_path):
    results = []
    with maze.start(*JOB, "-Oitems.jsonl") as process:
        maze.after(1, lambda: results.append(maze.finish(*JOB, "-Oitems.jsonl")))
        assert cli.finish(process).returncode == 0
    assert results[0].returncode == 2
    assert "Another process is running the job" in results[0].stderr
    assert ids(tmp_path / "items.jsonl") == maze.ids
