import gzip
import socket

import pytest

from minicrawl import CrawlFailed, FormRequest, Request, Spider
from minicrawl.testing import record, replay, run_spider
from tests.support.site import Reply, redirect


class Visitor(Spider):
    name = "visitor"

    def parse(self, response):
        yield {"text": response.text}
        yield FormRequest(response.urljoin("/form"), self.note, formdata={"password": self.word})
        yield response.follow("/packed", self.note)
        yield Request(self.dead, errback=self.failed)

    def note(self, response):
        yield {"text": response.text}

    def failed(self, failure):
        yield {"text": failure.type.__name__}


def texts(result):
    return sorted(item["text"] for item in result.items)


@pytest.fixture
def recorded(site, tmp_path):
    """The path of a recording, the spider's arguments, and what the real crawl gave."""
    site["/"] = lambda visit: "inside" if visit.headers["Cookie"] else redirect("/gate")
    site["/gate"] = Reply(status=302, headers={"Location": "/", "Set-Cookie": "in=1"})
    answers = iter([Reply(status=500), Reply("café".encode("cp1252"), headers=LATIN)])
    site["/form"] = lambda visit: next(answers)
    site["/packed"] = Reply(gzip.compress(b"unpacked"), headers={"Content-Encoding": "gzip"})
    path = tmp_path / "new/visit.jsonl"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = f"http://127.0.0.1:{closed.getsockname()[1]}/"
        arguments = {"start_urls": [site.url()], "dead": dead, "word": "hunter2"}
        return path, arguments, record(Visitor, path, **arguments)


LATIN = {"Content-Type": "text/html; charset=cp1252"}


def test_a_replay_gives_what_the_real_crawl_gave(recorded, site):
    path, arguments, real = recorded
    site.visits.clear()
    again = run_spider(Visitor, replay(path), **arguments)
    assert texts(real) == ["DownloadConnectionRefusedError", "café", "inside", "unpacked"]
    assert (texts(again), sorted(again.urls)) == (texts(real), sorted(real.urls))
    assert site.visits == []
    assert "hunter2" not in path.read_text()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_recording_that_an_editor_has_saved(recorded, encoding):
    path, arguments, real = recorded
    path.write_bytes(path.read_text().replace("\n", "\r\n\r\n").encode(encoding))
    assert texts(run_spider(Visitor, replay(path), **arguments)) == texts(real)


def test_a_request_that_was_not_recorded(recorded):
    path, arguments, _ = recorded
    with pytest.raises(LookupError, match=r"no answer to <POST .*/form>.*record again"):
        run_spider(Visitor, replay(path), **{**arguments, "word": "other"})


def test_a_failed_crawl_keeps_the_old_recording(recorded, site):
    path, _, _ = recorded
    before = path.read_bytes()
    with pytest.raises(CrawlFailed, match="HTTP status 404"):
        record(Visitor, path, start_urls=[site.url("/gone")])
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "Line 1 of"),
        ("[1]", "Line 1 of"),
        ('{"format": "minicrawl-recording", "version": 2}', "its version is 2"),
        ('{"format": "minicrawl-recording", "version": 1, "time": 0}\n\n{"cut', "Line 3 of"),
    ],
)
def test_a_file_that_is_no_recording(tmp_path, text, message):
    (tmp_path / "r.jsonl").write_text(text)
    with pytest.raises(ValueError, match=message):
        replay(tmp_path / "r.jsonl")
