"""Whole commands, on the file systems and code pages of other machines."""

import json

import pytest

from tests.support import cli

SPIDER = """
    import os, pathlib, pytest, minicrawl
    from tests.support import file_systems

    for name in os.environ.get("LIMITED", "").split():
        file_systems.closed_folder(pytest.MonkeyPatch(), pathlib.Path(name).absolute())
        file_systems.no_modes(pytest.MonkeyPatch(), None)

    class Teas(minicrawl.Spider):
        name = "teas"
        start_urls = ["data:,"]

        def parse(self, response):
            print("Thé 茶")
            yield {"n": 1}
"""


@pytest.fixture(autouse=True)
def spider(tmp_path):
    cli.write(tmp_path / "teas.py", SPIDER)


def test_a_job_without_modes_fills_the_files_that_are_mounted(tmp_path):
    names = ["a/summary.json", "b/report.html", "c/history.json"]
    for name in names:
        cli.write(tmp_path / name, "")
    words = ["--summary", names[0], "--report", names[1], "-s", f"LAST_GOOD_RUN_FILE={names[2]}"]
    words += ["-s", "EXPECT_MAX_SHRINK=0.5", "-s", "JOBDIR=job"]
    result = cli.run("runspider", "teas.py", *words, cwd=tmp_path, env={"LIMITED": " ".join(names)})
    assert result.returncode == 0, result.stderr
    summary, report, history = ((tmp_path / name).read_text() for name in names)
    assert json.loads(summary)["counts"]["items"] == json.loads(history)["items"] == 1
    assert "teas" in report


def test_what_a_code_page_lacks_is_printed_as_an_escape(tmp_path):
    result = cli.run("runspider", "teas.py", cwd=tmp_path, env={"PYTHONIOENCODING": "ascii"})
    assert (result.returncode, result.stdout) == (0, "Th\\xe9 \\u8336\n")
