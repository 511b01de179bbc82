import json

import pytest
import twisted

from tests.support import cli
from tests.support.feeds import read

SPIDER = """
    import os, pathlib, signal
    import minicrawl, pydantic
    from minicrawl.exceptions import DropItem

    class Tea(pydantic.BaseModel):
        name: str
        price: float

    class Strict:
        run_in_workers = True

        def process_item(self, item):
            if item["name"] == "dropped":
                raise DropItem("sold out")
            if item["name"] == "invalid":
                Tea(**item)
            if item["name"] == "failed":
                item["price"]
            return item

    class Teas(minicrawl.Spider):
        name = "teas"
        custom_settings = {"ITEM_PIPELINES": {Strict: 1}}

        def start_requests(self):
            yield minicrawl.Request(self.url, getattr(self, getattr(self, "way", "parse")))

        def parse(self, response):
            for name in ("good", "dropped", "invalid", "failed"):
                yield {"name": name}
            loop = []
            loop.append(loop)
            yield {"name": "unwritable", "loop": loop, "odd": Ellipsis}
            yield "a text"
            yield "a text"
            yield Tea(name="unbuilt", price="on request")

        async def dying(self, response):
            import asyncio
            yield {"name": "dropped"}
            await asyncio.sleep(0.05)
            if not pathlib.Path("died").exists():
                pathlib.Path("died").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            yield {"name": "good"}
"""
KINDS = ["dropped", "failed", "invalid", "invalid", "invalid", "invalid", "unwritable"]


@pytest.fixture
def run(launcher, site, tmp_path):
    site["/teas"] = "<h1>Teas</h1>"
    cli.write(tmp_path / "teas.py", SPIDER)
    words = ["runspider", "teas.py", f"-aurl={site.url('/teas')}"]
    return lambda *more: launcher.run(*words, *more, cwd=tmp_path)


@pytest.mark.parametrize("mode", ["-LINFO", "-sJOBDIR=job", "--workers=2"])
def test_each_item_that_is_lost_is_kept_with_its_reason_and_url(run, site, tmp_path, mode):
    result = run("-oteas.jsonl", "--rejects=rejects.jsonl", mode)
    assert read(tmp_path / "teas.jsonl") == [{"name": "good"}], result.stderr
    rejects = read(tmp_path / "rejects.jsonl")
    assert sorted(each["kind"] for each in rejects) == KINDS
    assert {each["url"] for each in rejects} == {site.url("/teas")}
    by_name = {
        each["item"].get("name", "unbuilt"): each for each in rejects if each["item"] != "a text"
    }
    assert by_name["dropped"]["reason"] == "sold out"
    assert by_name["failed"]["reason"] == "KeyError: 'price'"
    assert "price\n  Field required" in by_name["invalid"]["reason"]
    has_frames = (twisted.version.major, twisted.version.minor) >= (24, 10)
    valid = {"name": "unbuilt"} if has_frames else {}
    assert by_name["unbuilt"]["item"] == {**valid, "price": "on request"}
    assert by_name["unwritable"]["feed"] == "teas.jsonl"
    assert by_name["unwritable"]["item"]["odd"] == "Ellipsis"
    assert "Kept 7 rejected items in: rejects.jsonl" in result.stderr


def test_a_page_that_is_run_again_does_not_repeat_its_rejects(run, tmp_path):
    result = run("-oteas.jsonl", "--rejects=rejects.jsonl", "--workers=2", "-away=dying")
    assert read(tmp_path / "teas.jsonl") == [{"name": "good"}], result.stderr
    assert len(read(tmp_path / "rejects.jsonl")) == 1


def test_nor_does_a_failed_page_that_is_retried(run, launcher, site, tmp_path):
    run("--rejects=rejects.jsonl", "-sJOBDIR=job")
    launcher.run("job", "job", "--retry-failed", cwd=tmp_path)
    run("--rejects=rejects.jsonl", "-sJOBDIR=job")
    assert site.targets.count("/teas") == 2
    assert sorted(each["kind"] for each in read(tmp_path / "rejects.jsonl")) == KINDS[:-1]


@pytest.mark.parametrize("kind", ["csv.gz", "xlsx"])
def test_it_has_any_format_ignores_the_feeds_settings_and_is_added_to(run, tmp_path, kind):
    for _ in range(2):
        run(f"--rejects=rejects.{kind}", "-sFEED_EXPORT_FIELDS=name", "-sEXPECT_MIN_ITEMS=9")
    rejects = read(tmp_path / f"rejects.{kind}")
    assert sorted(each["kind"] for each in rejects) == sorted(KINDS[:-1] * 2)
    assert json.loads(rejects[0]["item"]) == {"name": "dropped"}


@pytest.mark.parametrize(
    ("name", "cause"),
    [("./teas.jsonl", "its own file"), ("-", "its own file"), ("teas.py/a", "cannot be written")],
)
def test_a_file_that_will_not_do_is_refused_at_the_start(run, site, name, cause):
    result = run("-oteas.jsonl", "-o-", f"--rejects={name}")
    assert (result.returncode, site.targets) == (2, [])
    assert cause in result.stderr
