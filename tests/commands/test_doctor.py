import pytest

from tests.support.projects import ScrapyProject

SPIDER = """
    import scrapy

    class Teas(scrapy.Spider):
        name = "teas"
"""


@pytest.fixture
def project(tmp_path):
    project = ScrapyProject(tmp_path)
    project["spiders/teas.py"] = SPIDER
    return project


def test_a_sound_project_hears_only_of_defaults_that_it_leaves_alone(project):
    project.configure(LOG_LEVEL="DEBUG", ITEM_PIPELINES={"shop.pipelines.Wipe": 1})
    project["pipelines.py"] = "class Wipe:\n    def open_spider(self): raise SystemExit(9)"
    result = project.run("doctor")
    assert result.returncode == 0
    assert "- DOWNLOAD_VERIFY_CERTIFICATES: " in result.stdout
    assert "LOG_LEVEL" not in result.stdout
    assert result.stdout.endswith("Spiders loaded: 1. Problems: 0.\n")


def test_every_problem_is_listed_in_one_run(project):
    project.configure(
        DOWNLOAD_HANDLERS={"https": "scrapy.core.downloader.handlers.http10.HTTP10DownloadHandler"},
        ITEM_PIPELINES={"shop.nowhere.Pipeline": 1},
        EXTENSIONS={"scrapy.extensions.telnet.TelnetConsole": 0},
        DOWNLOADER_MIDDLEWARES={"scrapy.contrib.downloadermiddleware.retry.RetryMiddleware": None},
        DOWNLOAD_DELAYS=1,
    )
    project["spiders/old.py"] = "from scrapy.selector import HtmlXPathSelector"
    project["spiders/slip.py"] = "import scrapy\nscrapy.Filed()"
    project["spiders/teas.py"] = f"""{SPIDER}
        custom_settings = {{"CONCURRENT_REQUESTS_PER_IP": 2}}

        def closed(self, reason):
            from scrapy.contrib import spiders
    """
    result = project.run("doctor")
    failing, differing = result.stdout.split("Will differ:")
    for part in ["HtmlXPathSelector", "Filed", "HTTP/1.1", "shop.nowhere", "teas.py, line 10"]:
        assert part in failing
    for part in ["TelnetConsole is off", "disables nothing", "_PER_IP", "mean DOWNLOAD_DELAY?"]:
        assert part in differing
    assert result.stdout.endswith("Spiders loaded: 1. Problems: 5.\n")
    assert result.returncode == 1


def test_destinations_and_dotted_names_are_checked_before_they_are_used(project):
    feeds = {"gs://tea/a": {"format": "json"}, "a.xls": {"format": "xls"}, "a": {"format": "csv"}}
    project.configure(FEEDS=feeds, IMAGES_STORE="gs://tea/")
    project["spiders/teas.py"] = f"""{SPIDER}
        def parse(self, response):
            scrapy.log.msg(scrapy.exceptions.DropItem, scrapy.Request("data:,").url)
    """
    result = project.run("doctor")
    for part in ["scheme 'gs'", "format 'xls'", "IMAGES_STORE", "teas.py, line 8"]:
        assert part in result.stdout.split("Will differ:")[0]
    assert result.stdout.endswith("Problems: 4.\n")
