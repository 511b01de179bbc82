"""Pipelines that download, write a file, batch, remember, fail, and run in each worker."""

import asyncio
import json
import os
from collections import Counter
from pathlib import Path

from minicrawl import Request
from minicrawl.exceptions import DropItem
from minicrawl.pipelines.files import FilesPipeline
from tests.conformance.pages import FATAL, NUMBERS, UNWANTED, items
from tests.conformance.row import Row


def append(name, values):
    with Path(name).open("a") as file:
        file.write("".join(f"{json.dumps(value)}\n" for value in values))


class Subclass(FilesPipeline):
    def get_media_requests(self, item, info):
        return [Request(f"{info.spider.origin}/label.txt?{item['page']}")]

    def item_completed(self, results, item, info):
        [(_, stored)] = results
        return {**item, "tag": Path("files", stored["path"]).read_text()}


class Own:
    """Writes its file only at the end, as many do, so a second copy would overwrite it."""

    def open_spider(self, spider):
        self._pages = []

    async def process_item(self, item, spider):
        await asyncio.sleep(0)
        self._pages.append(item["page"])
        if item["page"] == UNWANTED:
            raise DropItem("unwanted")
        return {**item, "tag": "pipeline"}

    def close_spider(self, spider):
        Path("pages.json").write_text(json.dumps(self._pages))
        append("closed.jsonl", [os.getpid()])


def ran_once_and_saw_the_whole_run(cell):
    assert cell.read("closed.jsonl") == [cell.pid]
    seen = sorted(cell.read("pages.json"))
    if "killed" in cell.traits:
        assert set(seen) >= {number for number in NUMBERS if number >= FATAL}
    else:
        assert seen == NUMBERS


class InWorkers:
    run_in_workers = True

    def open_spider(self):
        self._opened_in = os.getpid()

    def process_item(self, item):
        append("processes.jsonl", [[self._opened_in, os.getpid()]])
        return {**item, "tag": "pipeline"}


def ran_beside_the_callbacks(cell):
    processes = cell.read("processes.jsonl")
    assert all(opened_in == ran_in for opened_in, ran_in in processes)
    ran_in_the_parent = [cell.pid, cell.pid] in processes
    assert ran_in_the_parent == ("workers" not in cell.traits)


class Batching:
    """No batch fills before the first commit, so only checkpoint() saves those items."""

    SIZE = 10

    def __init__(self):
        self._batch = []

    def process_item(self, item):
        self._batch.append(item["page"])
        if len(self._batch) == self.SIZE:
            self._flush()
        return item

    def checkpoint(self):
        self._flush()

    def close_spider(self):
        self._flush()

    def _flush(self):
        append("store.jsonl", self._batch)
        self._batch = []


class AsyncBatching(Batching):
    async def checkpoint(self, spider):
        assert spider.name == "matrix"
        # Longer than the way from a commit to the kill, so a job that does not wait loses items.
        await asyncio.sleep(0.2)
        self._flush()


def stored_every_item(cell):
    stored = Counter(cell.read("store.jsonl"))
    if "killed" in cell.traits:
        assert stored >= Counter(NUMBERS)
    else:
        assert stored == Counter(NUMBERS)


class Remembering:
    """A state that is behind the feed lets an item in twice. One that is ahead loses items."""

    def __init__(self):
        self._seen = set()

    def open_spider(self):
        append("calls.jsonl", ["open"])

    def process_item(self, item):
        if item["page"] in self._seen:
            raise DropItem("seen before")
        self._seen.add(item["page"])
        return item

    def checkpoint(self):
        return set(self._seen)

    def restore_checkpoint(self, state):
        append("calls.jsonl", ["restore"])
        self._seen = state


def restored_only_on_resume_and_once_open(cell):
    expected = ["open", "open", "restore"] if "killed" in cell.traits else ["open"]
    assert cell.read("calls.jsonl") == expected


class Failing:
    def process_item(self, item):
        if item["page"] == FATAL:  # A killed crawl meets it in its last run.
            raise ValueError("a fault in the pipeline")
        return item


def reported_the_fault(cell):
    assert "a fault in the pipeline" in cell.result.stderr


def only(pipeline):
    return {"ITEM_PIPELINES": {pipeline: 1}}


ROWS = [
    Row(
        "pipeline_subclass",
        {**only(Subclass), "FILES_STORE": "files"},
        items("from a file"),
        pages={"/label.txt": "from a file"},
    ),
    Row(
        "pipeline_own",
        only(Own),
        items("pipeline", without=UNWANTED),
        check=ran_once_and_saw_the_whole_run,
    ),
    Row("pipeline_per_process", only(InWorkers), items("pipeline"), check=ran_beside_the_callbacks),
    Row("pipeline_batching", only(Batching), check=stored_every_item),
    Row("pipeline_batching_async", only(AsyncBatching), check=stored_every_item),
    Row(
        "pipeline_remembering",
        only(Remembering),
        items(repeat=False),
        refused={"redis": "restore_checkpoint"},
        check=restored_only_on_resume_and_once_open,
    ),
    Row(
        "pipeline_failing",
        only(Failing),
        items(without=FATAL),
        status=1,
        check=reported_the_fault,
    ),
]
