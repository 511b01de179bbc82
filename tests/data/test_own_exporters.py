"""-o onto a file of a format that only the user's exporter knows."""

import gzip
import json
from pathlib import Path

import pytest
from pytest_twisted import ensureDeferred

from minicrawl.exceptions import ConfigurationError
from minicrawl.exporters import BaseItemExporter
from minicrawl.extensions.feedexport import FileFeedStorage
from tests.support.feeds import Job, build


class Lines(BaseItemExporter):
    def __init__(self, file, **options):
        super().__init__(dont_fail=True, **options)
        self.file = file
        self.rows = []

    def export_item(self, item):
        self.file.write(f"{item['n']}\n".encode())


class Headed(Lines):
    def start_exporting(self):
        if not self.file.tell():
            self.file.write(b"n\n")

    def finish_exporting(self):
        self.file.flush()


class Whole(Lines):
    def export_item(self, item):
        self.rows.append(item["n"])

    def finish_exporting(self):
        self.file.write(json.dumps(self.rows).encode())


class WholeIfAny(Whole):
    def finish_exporting(self):
        if self.rows:
            super().finish_exporting()


class ByName(Whole):
    def finish_exporting(self):
        if self.rows:
            Path(self.file.name).write_text(json.dumps(self.rows))


class Vouched(Whole):
    can_append = True


class Declined(Lines):
    can_append = False


class Resumable(Lines):
    def finish_exporting(self):
        self.file.write(b"end\n")

    def resume_exporting(self, state):
        """It has no state."""


async def crawl(path, exporter, *numbers, **options):
    feeds = build({path: {"format": "own", **options}}, FEED_EXPORTERS={"own": exporter})
    feeds.open_spider()
    for n in numbers:
        feeds.write({"n": n})
    await feeds.close_spider()
    return feeds.crawler.failures.exit_status


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.own"


@pytest.mark.parametrize(
    ("exporter", "text"), [(Lines, "1\n2\n"), (Headed, "n\n1\n2\n"), (Vouched, "[1][][2]")]
)
@ensureDeferred
async def test_one_that_only_adds_items_appends(path, exporter, text):
    for numbers in ([1], [], [2]):
        assert await crawl(path, exporter, *numbers) == 0
    assert {each.name: each.read_text() for each in path.parent.iterdir()} == {"a.own": text}


@ensureDeferred
async def test_also_through_a_plug_in(path):
    class Flushing(Lines):
        def finish_exporting(self):
            self.file.flush()

    for n in (1, 2):
        plugins = ["minicrawl.extensions.postprocessing.GzipPlugin"]
        await crawl(path, Flushing, n, postprocessing=plugins)
    assert gzip.decompress(path.read_bytes()) == b"1\n2\n"


@pytest.mark.parametrize("exporter", [Whole, Declined, Resumable])
@ensureDeferred
async def test_one_that_would_ruin_the_file_is_refused_at_the_start(path, exporter):
    await crawl(path, exporter, 1)
    before = path.read_bytes()
    with pytest.raises(ConfigurationError, match=f"cannot be appended to: {exporter.__name__}"):
        await crawl(path, exporter, 2)
    assert path.read_bytes() == before
    assert await crawl(path, exporter, 2, overwrite=True) == 0


@pytest.mark.parametrize("exporter", [WholeIfAny, ByName])
@ensureDeferred
async def test_one_that_shows_it_only_with_items_loses_neither_run(path, exporter, caplog):
    await crawl(path, exporter, 1)
    assert await crawl(path, exporter, 2) == 1
    kept = path.with_suffix(".own.part")
    assert (path.read_text(), kept.read_text()) == ("[1]", "[2]")
    assert f"The items are kept in {kept}" in caplog.text


@ensureDeferred
async def test_a_job_is_refused_too_but_not_for_its_own_footer(path, tmp_path):
    settings = {"FEED_EXPORTERS": {"own": Resumable}}
    job = Job(tmp_path, {path: {}}, **settings)
    for _ in range(2):
        job.run()
        job.write(1)
        await job.stop()
    assert path.read_text() == "é0\né1\nend\n"
    with pytest.raises(ConfigurationError, match="can_append"):
        Job(tmp_path / "other", {path: {}}, **settings).run()


def test_a_storage_that_can_only_add_bytes_is_refused_for_parquet(tmp_path):
    class Own(FileFeedStorage):
        def store(self, file):
            file.close()

    (tmp_path / "a.parquet").write_bytes(b"PAR1")
    feeds = build({(tmp_path / "a.parquet").as_uri(): {}}, FEED_STORAGES={"file": Own})
    with pytest.raises(ConfigurationError, match="Own can only add bytes"):
        feeds.open_spider()
