import json
from functools import partial

import pytest

from tests.support import cli, programs
from tests.support.projects import ScrapyProject
from tests.support.proxies import free_port

SPIDER = """
    import scrapy

    class Teas(scrapy.Spider):
        name = "teas"
        pages = 3

        def start_requests(self):
            self.logger.info("Made of %s", scrapy.Spider.__module__)
            for number in range(int(self.pages)):
                yield scrapy.Request(f"{self.url}?{number}", cb_kwargs={"number": number})

        def parse(self, response, number):
            yield {"number": number}
"""


class Scrapyd:
    def __init__(self, url):
        self.url = url

    def ask(self, endpoint, **form):
        return programs.ask(f"{self.url}/{endpoint}", **form)

    def schedule(self, **form):
        return self.ask("schedule.json", project="shop", spider="teas", **form)["jobid"]

    def finished(self, job):
        """The log of a job, and its items' numbers, once it has ended."""

        def find():
            jobs = self.ask("listjobs.json?project=shop")["finished"]
            return next((each for each in jobs if each["id"] == job), None)

        entry = programs.wait_for(find)
        log, items = (programs.fetch(self.url + entry[key]) for key in ("log_url", "items_url"))
        return log, sorted(json.loads(line)["number"] for line in items.splitlines())


@pytest.fixture(scope="module")
def scrapyd(tmp_path_factory):
    """A server whose one line about minicrawl is ``runner``, with a project deployed as an egg."""
    home, port = tmp_path_factory.mktemp("scrapyd"), free_port()
    cli.write(
        home / "scrapyd.conf",
        f"""
        [scrapyd]
        runner = minicrawl.compat.scrapyd
        bind_address = 127.0.0.1
        http_port = {port}
        items_dir = items
        poll_interval = 0.1
        """,
    )
    server = Scrapyd(f"http://127.0.0.1:{port}")
    project = ScrapyProject(tmp_path_factory.mktemp("project"))
    project["spiders/teas.py"] = SPIDER
    project.configure(LOG_STDOUT=True)
    with (project.folder / "scrapy.cfg").open("a") as config:
        config.write(f"[deploy]\nurl = {server.url}/\nproject = shop\n")
    with programs.serving("scrapyd", cwd=home):
        programs.wait_for(partial(server.ask, "daemonstatus.json"))
        deployed = programs.run("scrapyd-deploy", cwd=project.folder)
        assert '"spiders": 1' in deployed.stdout, deployed
        yield server


def test_the_deployed_spiders_are_listed(scrapyd):
    assert scrapyd.ask("listspiders.json?project=shop")["spiders"] == ["teas"]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_scheduled_crawl_leaves_its_log_and_items(scrapyd, site, workers):
    site["/"] = "page"
    log, numbers = scrapyd.finished(scrapyd.schedule(url=site.url(), setting=f"WORKERS={workers}"))
    assert numbers == [0, 1, 2]
    assert "Made of minicrawl.spiders" in log


def test_a_cancelled_job_is_resumed(scrapyd, site, tmp_path):
    site["/"] = "page"
    order = {"url": site.url(), "pages": 30, "jobid": "nightly"}
    job = scrapyd.schedule(**order, setting=[f"JOBDIR={tmp_path}", "DOWNLOAD_DELAY=1"])
    programs.wait_for(lambda: site.visits)
    assert scrapyd.ask("cancel.json", project="shop", job=job)["prevstate"] == "running"
    log, numbers = scrapyd.finished(job)
    assert "SIGINT: finishing" in log
    assert 0 < len(numbers) < 30

    scrapyd.schedule(**order, setting=f"JOBDIR={tmp_path}")
    programs.wait_for(lambda: len(scrapyd.finished(job)[1]) >= 30)
    assert scrapyd.finished(job)[1] == list(range(30))
