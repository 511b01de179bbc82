"""Feeds where a file can be written, but not everything else can be done."""

import errno
import marshal
import os
import shutil
import stat
from pathlib import Path

import pytest
from pytest_twisted import ensureDeferred

from minicrawl._async.disk import replace_file
from tests.support import file_systems
from tests.support.feeds import Job, export, numbered, options_for, read, snapshot


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.fixture(params=file_systems.KINDS)
def limit(request, monkeypatch):
    return lambda path: request.param(monkeypatch, path)


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.csv"])
@pytest.mark.parametrize("overwrite", [True, False])
@ensureDeferred
async def test_a_feed_is_stored(folder, limit, name, overwrite):
    await export(folder / name, numbered(0, 2))
    limit(folder / name)
    exporter = await export(folder / name, numbered(2, 7), overwrite=overwrite)
    assert not exporter.crawler.failures.are_fatal
    assert read(folder / name) == numbered(2 if overwrite else 0, 7)
    assert list(snapshot(folder)) == [folder / name]


@ensureDeferred
async def test_a_feed_in_a_format_of_its_own_is_replaced(folder, limit):
    path = folder / "a.marshal"
    path.write_bytes(b"old")
    limit(path)
    await export(path, [{"n": 1}], overwrite=True)
    assert marshal.loads(path.read_bytes()) == {"n": 1}


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
@ensureDeferred
async def test_a_job_stops_and_resumes(tmp_path, folder, limit, name):
    (folder / name).touch()
    limit(folder / name)
    job = Job(tmp_path, options_for(folder / name))
    for _ in range(2):
        job.run()
        job.write(4)
        await job.stop()
    assert read(folder / name) == numbered(0, 8)


def test_a_small_file_is_replaced(folder, limit):
    path = folder / "summary.json"
    path.write_bytes(b"a longer text")
    limit(path)
    replace_file(path, b"new")
    assert snapshot(folder) == {path: b"new"}


def fill_the_disk_while_copying(patch):
    def copy(source, target):
        Path(target).write_bytes(Path(source).read_bytes()[:5])
        raise OSError(errno.ENOSPC, "No space left on device")

    patch.setattr(shutil, "copyfile", copy)


@ensureDeferred
async def test_old_items_outlive_a_failure_to_overwrite(folder, monkeypatch, caplog):
    path = folder / "a.json"
    await export(path, numbered(0, 2))
    file_systems.mounted_file(monkeypatch, path)
    fill_the_disk_while_copying(monkeypatch)
    await export(path, numbered(2, 4))
    assert f"The items are kept in {path}.part" in caplog.text
    assert read(Path(f"{path}.part").rename(folder / "b.json")) == numbered(0, 4)


@ensureDeferred
async def test_a_job_mends_a_file_that_it_half_overwrote(tmp_path, folder, monkeypatch):
    path = folder / "a.json"
    await export(path, [{"n": "old"}])
    file_systems.mounted_file(monkeypatch, path)
    job = Job(tmp_path, options_for(path))
    job.run()
    await job.stop()
    job.run()
    job.write(3)
    with monkeypatch.context() as patch:
        fill_the_disk_while_copying(patch)
        await job.stop()
    assert path.stat().st_size == 5
    job.run()
    await job.stop()
    assert read(path) == [{"n": "old"}, *numbered(0, 3)]
    assert list(snapshot(folder)) == [path]


@ensureDeferred
async def test_a_feed_that_excel_holds_is_kept_finished(folder, monkeypatch, caplog):
    path = folder / "a.csv"
    await export(path, numbered(0, 2))

    def refuse(*arguments):
        raise PermissionError(errno.EACCES, "Permission denied")

    file_systems.mounted_file(monkeypatch, path, errno.EACCES)
    monkeypatch.setattr(shutil, "copyfile", refuse)
    exporter = await export(path, numbered(2, 7))
    assert exporter.crawler.failures.are_fatal
    assert f"Excel has the file open, close it. The items are kept in {path}.part" in caplog.text
    assert read(path) == numbered(0, 2)
    assert read(Path(f"{path}.part").rename(folder / "b.csv")) == numbered(0, 7)


@ensureDeferred
async def test_a_failing_disk_is_not_taken_for_a_limit(folder, monkeypatch):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(os, "fsync", fsync)
    exporter = await export(folder / "a.json", numbered(0, 2))
    assert exporter.crawler.failures.are_fatal
    assert exporter.destinations() == [(str(folder / "a.json"), 2)]
