"""The promise to a job: from any committed checkpoint, each item ends up in the feed once."""

import os
import random
import resource
from pathlib import Path

import pytest
from pytest_twisted import ensureDeferred

from minicrawl.exceptions import ConfigurationError
from minicrawl.exporters import BaseItemExporter
from tests.support.feeds import FORMATS, Job, export, numbered, options_for, read, snapshot


async def suffer(job, seed):
    dice = random.Random(seed)
    for _ in range(8):
        job.run()
        for _ in range(dice.randrange(3)):
            job.write(dice.randrange(4))
            job.commit()
        job.write(dice.randrange(4))
        await dice.choice([job.kill, job.kill, job.stop])()
    job.run()
    job.write(1)
    await job.stop()


@pytest.mark.parametrize("kind", [*FORMATS, "csv.gz", "jsonl.gz"])
@pytest.mark.parametrize("mode", ["new", "append", "overwrite"])
@ensureDeferred
async def test_kills_and_stops_leave_each_item_once(tmp_path, kind, mode):
    path, old = tmp_path / "out" / f"a.{kind}", [{"n": "old"}]
    if mode != "new":
        await export(path, old)
    job = Job(tmp_path, options_for(path, overwrite=mode == "overwrite"))
    await suffer(job, kind + mode)
    assert read(path) == old * (mode == "append") + numbered(0, job.committed)
    assert list(snapshot(path.parent)) == [path]
    assert job.exporter.destinations() == [(str(path), job.committed)]


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("name", ["%(time)s/%(batch_id)03d", "%(batch_time)s"])
@ensureDeferred
async def test_batches_continue(tmp_path, kind, name):
    path = tmp_path / "out" / f"{name}.{kind}"
    job = Job(tmp_path, options_for(path, batch_item_count=2, encoding="utf-16"))
    await suffer(job, kind + name)
    batches = [read(each, "utf-16") for each in sorted(snapshot(tmp_path / "out"))]
    items = numbered(0, job.committed)
    assert batches == [items[start : start + 2] for start in range(0, len(items), 2)]
    assert job.exporter.destinations() == [(str(path), job.committed)]


@pytest.mark.parametrize("batch", [0, 4])
@pytest.mark.parametrize("step", range(12))
@ensureDeferred
async def test_a_kill_at_each_step_of_finishing(tmp_path, monkeypatch, batch, step):
    """The files are put back as they stood at that step, as if the process had died there."""
    path = tmp_path / "out" / "1.csv"
    await export(path, [{"n": "old"}])
    job = Job(tmp_path, options_for(path.with_name("%(batch_id)d.csv"), batch_item_count=batch))
    job.run()
    job.write(4)
    job.commit()
    moments, unlink = [], Path.unlink
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: moments.append(snapshot(tmp_path)))
        patch.setattr(
            Path, "unlink", lambda *a, **k: (moments.append(snapshot(tmp_path)), unlink(*a, **k))
        )
        await job.exporter.close_spider()
    for each in snapshot(tmp_path):
        each.unlink()
    for each, content in moments[min(step, len(moments) - 1)].items():
        each.write_bytes(content)

    job.run()
    job.write(1)
    await job.stop()
    found = [item for each in sorted(snapshot(path.parent)) for item in read(each)]
    assert found == [{"n": "old"}, *numbered(0, 5)]


@pytest.mark.parametrize("kind", FORMATS)
@ensureDeferred
async def test_a_job_resumes_whole_after_the_disk_failed(tmp_path, kind):
    path = tmp_path / f"a.{kind}"
    job = Job(tmp_path, options_for(path))
    job.run()
    job.write(3)
    job.commit()
    job.write(30)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300, limits[1]))
    try:
        with pytest.raises(OSError, match="to resume"):
            job.commit()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    await job.exporter.close_spider(reason="feed_error")
    assert job.exporter.crawler.failed
    job.run()
    job.write(2)
    await job.stop()
    assert read(path) == numbered(0, 5)


@ensureDeferred
async def test_a_checkpoint_that_was_not_committed_stores_nothing(tmp_path):
    job = Job(tmp_path, options_for(tmp_path / "out" / "%(batch_id)d.json", batch_item_count=1))
    job.run()
    job.write(2)
    job.exporter.checkpoint().sync()
    await job.exporter.close_spider()
    assert not snapshot(tmp_path / "out")


@pytest.mark.parametrize(
    ("kind", "harm", "message"),
    [
        ("jsonl", lambda job, path: path.unlink(), "is missing"),
        ("jsonl", lambda job, path: path.write_text("{}\n"), "has 3 bytes"),
        ("jsonl", lambda job, path: path.write_text("{}\n" * 99), "no longer holds"),
        ("jsonl", lambda job, path: path.write_bytes(path.read_bytes() * 2), "added to"),
        ("json", lambda job, path: path.write_text("[1]"), "has been changed"),
        ("json", lambda job, path: next(path.parent.rglob("*.items")).unlink(), "is missing"),
        ("json", lambda job, path: job.feeds[path].update(format="csv"), "had format="),
        ("csv", lambda job, path: job.feeds[path].update(fields=["n"]), "had fields="),
        ("csv", lambda job, path: job.feeds.update(options_for(path.with_stem("b"))), "same feeds"),
    ],
)
@ensureDeferred
async def test_a_resume_refuses_feeds_that_changed(tmp_path, kind, harm, message):
    path = tmp_path / f"a.{kind}"
    job = Job(tmp_path, options_for(path))
    job.run()
    job.write(2)
    await job.stop()
    harm(job, path)
    before = snapshot(tmp_path)
    with pytest.raises(ConfigurationError, match=f"{message}.*start anew"):
        job.run()
    await job.exporter.close_spider(reason="startup_failed")
    assert snapshot(tmp_path) == before


def test_an_exporter_that_cannot_continue_is_refused(tmp_path):
    class Workbook(BaseItemExporter):
        def finish_exporting(self):
            pass

    job = Job(tmp_path, options_for(tmp_path / "a.book"), FEED_EXPORTERS={"book": Workbook})
    with pytest.raises(ConfigurationError, match="resume_exporting"):
        job.run()
