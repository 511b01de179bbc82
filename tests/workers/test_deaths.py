"""Workers die, and each item still comes once."""

import os
import random
import signal

from tests.support import cli
from tests.support.maze import Maze
from tests.support.site import Reply, redirect


def test_what_a_dead_worker_had_borrowed_is_lent_again(run, site):
    result = run("""
        def parse(self, response):
            yield {"url": response.url}
            yield from response.follow_all(css="a")
            if response.url.endswith("?20"):
                die_once()
    """)
    assert result.returncode == 0, result.stderr
    assert len(result.items) == len({item["url"] for item in result.items}) == 41
    assert "died (Killed). Another takes over." in result.stderr


def test_output_that_had_crossed_before_the_death_is_not_repeated(run, site):
    replies = iter(["page", Reply(status=500), "page"])
    site["/"] = lambda visit: next(replies)
    result = run("""
        async def parse(self, response):
            for n in range(250):
                yield {"n": n}
            for _ in range(2):
                yield response.follow("/page", self.child, dont_filter=True)
            await asyncio.sleep(0.05)
            die_once()

        def child(self, response):
            yield {"n": -1}
    """)
    assert sorted(item["n"] for item in result.items) == [-1, -1, *range(250)]


def test_a_request_that_keeps_killing_is_set_aside_and_no_other(run, site, tmp_path):
    result = run(
        """
        def parse(self, response):
            if response.url.endswith("?20"):
                os._exit(3)
            yield {"url": response.url}
            yield from response.follow_all(css="a")
        """,
        "-sJOBDIR=job",
    )
    assert (result.returncode, len(result.items)) == (1, 40)
    assert f"{site.url('/page?20')}: This request killed its worker 3 times" in result.stderr
    assert "killed its worker" in cli.run("job", "job", cwd=tmp_path).stdout


def test_requests_that_lived_in_a_dead_worker_are_made_again(run):
    result = run("""
        def parse(self, response, depth=0):
            if depth == 3:
                die_once()
            yield {"depth": depth}
            if depth < 5:
                yield response.follow(f"/page?{depth}", lambda r: self.parse(r, depth + 1))
    """)
    assert result.returncode == 0, result.stderr
    assert sorted(item["depth"] for item in result.items) == list(range(6))


def test_killed_workers_in_the_maze(run, site, tmp_path):
    maze, dice = Maze(site, 200, tmp_path), random.Random(1)
    with maze.start("--workers=3", "-O", "items.jsonl") as process:
        workers = run.worker_ids(process)

        def kill_one():
            os.kill(workers.pop(), signal.SIGKILL)
            if workers:
                maze.after(dice.randint(10, 60), kill_one)

        maze.after(40, kill_one)
        result = run.finish(process)
    assert (result.returncode, workers) == (0, []), result.stderr
    assert sorted(item["id"] for item in result.items) == maze.ids


def test_a_job_resumes_with_another_number_of_workers(run, site, tmp_path):
    maze, options = Maze(site, 200, tmp_path), ("-sJOBDIR=job", "-O", "items.jsonl")
    for seed, workers in enumerate([2, 1, 3]):
        assert maze.kill(seed, 80, f"--workers={workers}", *options)
    with maze.start("--workers=2", *options) as process:
        result = run.finish(process)
    assert sorted(item["id"] for item in result.items) == maze.ids


def test_a_pinned_request_that_was_redirected_is_made_again(run, site):
    site["/old"], site["/older"], site["/new"] = redirect("/new"), redirect("/old"), "new"
    result = run("""
        def parse(self, response):
            yield response.follow("/older", self.product, meta={"row": response.css("a")[3]})

        def product(self, response):
            die_once()
            yield {"page": response.text, "row": response.meta["row"].attrib["href"]}
    """)
    assert (result.returncode, result.items) == (0, [{"page": "new", "row": "/page?3"}])


def test_a_batch_in_a_dead_worker_is_not_taken_for_done(run, tmp_path):
    pipeline = """
        class Batching:
            run_in_workers = True
            rows = []

            def process_item(self, item):
                self.rows.append(item["url"])
                if len(self.rows) == 10:
                    die_once()
                return item

            def checkpoint(self):
                with open("rows.txt", "a") as file:
                    file.write("".join(f"{row}\\n" for row in self.rows))
                self.rows.clear()
    """
    body = """
        custom_settings = {"ITEM_PIPELINES": {Batching: 1}}

        def parse(self, response):
            yield {"url": response.url}
            yield from response.follow_all(css="a")
    """
    assert len(run(body, before=pipeline).items) == 41
    assert len(set((tmp_path / "rows.txt").read_text().split())) == 41
