"""Plug-ins for Scrapy, as they are on PyPI. `tox -e plugins` installs them and runs these."""

import json
import signal
import threading

import pytest

from tests.support import cli
from tests.support.projects import ScrapyProject


@pytest.fixture
def fork_server():
    """None: a plug-in may depend on what was imported before it."""


@pytest.fixture
def project(tmp_path):
    return ScrapyProject(tmp_path)


@pytest.fixture
def catalogue(site, project):
    """A front page that links twice to each of three products, and a spider `teas` for it."""
    site["/"] = "".join(f'<a href="/{name}">tea</a>' for name in "abcabc")
    for name in "abc":
        site[f"/{name}"] = f"<h1>{name}</h1>"
    project["spiders/teas.py"] = f"""
        import scrapy

        class Teas(scrapy.Spider):
            name = "teas"
            start_urls = ["{site.url()}"]

            def parse(self, response):
                yield from response.follow_all(css="a", callback=self.product)

            def product(self, response):
                yield {{"name": response.css("h1::text").get()}}
    """
    return site


@pytest.fixture(params=["plain", "job", "workers"])
def mode(request):
    return request.param


@pytest.fixture
def crawl(mode, project, site):
    """crawl(spider) gives the items. A job is interrupted at its second download, and resumed."""

    def run(spider):
        words = {"plain": [], "job": ["-sJOBDIR=job"], "workers": ["--workers=2"]}[mode]
        if mode != "job":
            return project.crawl(spider, *words)
        words += ["-sCONCURRENT_REQUESTS=1"]
        first = interrupted(project, site, "crawl", spider, "-o", "-", *words)
        second = project.crawl(spider, *words)
        assert first and second, "each run of the job must have done a part"
        return first + second

    return run


def interrupted(project, site, *words):
    is_closing = threading.Event()
    answer = site.answer
    earlier = len(site.visits)

    def interrupt_and_answer(visit):
        if len(site.visits) == earlier + 1:
            process.send_signal(signal.SIGINT)
            is_closing.wait(30)
        return answer(visit)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(site, "answer", interrupt_and_answer)
        with cli.start(*words, cwd=project.folder) as process:
            log = []
            for line in process.stderr:
                log.append(line)
                if "Closing spider" in line:
                    is_closing.set()
            lines = process.stdout.readlines()
    assert process.returncode == -signal.SIGINT, "".join(log)
    return [json.loads(line) for line in lines]
