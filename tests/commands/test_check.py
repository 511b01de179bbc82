import pytest

from tests.support.projects import ScrapyProject


@pytest.fixture
def project(tmp_path, site):
    site["/tea"] = "<h1>Assam</h1>"
    project = ScrapyProject(tmp_path)
    project["spiders/all.py"] = f'''
        import os
        import scrapy

        class Teas(scrapy.Spider):
            name = "teas"
            start_urls = ["{site.url("/start")}"]

            @classmethod
            def update_settings(cls, settings):
                settings["FEEDS"]["in_place.jl"] = {{"format": "jl", "overwrite": True}}
                settings.set("JOBDIR", "job", "cmdline")

            def parse(self, response):
                """
                @url {site.url("/tea")}
                @returns items 1 1
                @scrapes name
                """
                assert os.environ["SCRAPY_CHECK"]
                yield {{self.field: response.css("h1::text").get()}}
                yield response.follow("/next")

        class Gone(scrapy.Spider):
            name = "gone"

            def parse(self, response):
                """@url {site.url("/gone")}"""

        class Fussy(Gone):
            name = "fussy"

            def __init__(self, **more):
                more["origin"]

        class Plain(scrapy.Spider):
            name = "plain"
    '''
    return project


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_check_that_passes_leaves_the_project_as_it_was(project, site):
    project.configure(
        FEEDS={"teas.json": {"format": "json", "overwrite": True}},
        ITEM_PIPELINES={"shop.nowhere.Pipeline": 1},
        SCHEDULER="shop.nowhere.SharedQueue",
        WORKERS=2,
        LOG_FILE="crawl.log",
        LOG_FILE_APPEND=False,
        LOG_ENABLED=True,
        SUMMARY_FILE="summary.json",
        EXPECT_MAX_SHRINK=0.1,
        NOTIFY_URL=site.url("/notify"),
    )
    for name in ("teas.json", "crawl.log"):
        (project.folder / name).write_text("[]")
    before = contents(project.folder)
    result = project.run("check", "teas", "-v", "-a", "field=name")
    assert result.returncode == 0, result.stderr
    assert "[teas] parse (@scrapes post-hook) ... ok\n" in result.stderr
    assert "Ran 2 contracts" in result.stderr
    assert site.targets == ["/tea"]
    assert contents(project.folder) == before


def test_each_kind_of_fault_is_shown_and_the_status_is_1(project):
    result = project.run("check", "-a", "field=title")
    for part in [
        "FAIL: [teas] parse (@scrapes post-hook)",
        "Item 1 lacks name",
        "ERROR: [gone] parse (errback)",
        "HTTP status 404",
        "ERROR: [fussy] (start)",
        'more["origin"]',
    ]:
        assert part in result.stderr
    assert result.stderr.endswith("FAILED (failures=1, errors=2)\n")
    assert result.returncode == 1


def test_the_list_sends_no_request(project, site):
    result = project.run("check", "-l")
    assert result.stdout == "fussy\n  * parse\ngone\n  * parse\nteas\n  * parse\n"
    assert site.targets == []


def test_a_job_is_refused(project, refusal):
    assert "Leave out JOBDIR" in refusal("check", "-s", "JOBDIR=job")
