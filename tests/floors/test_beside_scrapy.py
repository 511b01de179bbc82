"""pip installs minicrawl into environments that are locked to an older Scrapy.

`tox -e beside` runs these. They ask pip's index for packages, and take a minute for each lock.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import trustme

from tests.support.projects import ScrapyProject
from tests.support.wire import OK, RawServer, server_context

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
TEAS = ["café", "mint", "oolong"]

pytestmark = pytest.mark.timeout(600)


class Environment:
    def __init__(self, folder, lock):
        self.folder, self.lock = folder, lock
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        self.run("pip", "install", "-r", lock, "pytest")
        self.before = self.packages()

    def run(self, program, *words, cwd=None):
        """The output of a program that must succeed, and that sees nothing of this checkout."""
        result = subprocess.run(
            [self.folder / "bin" / program, *words],
            cwd=cwd or self.folder,
            env={k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "PYTEST"))},
            capture_output=True,
            encoding="utf-8",
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def packages(self):
        return set(self.run("pip", "list", "--format=freeze").splitlines())

    def crawl(self, program, project, *words):
        self.run(program, "crawl", "teas", "-O", "teas.json", *words, cwd=project.folder)
        items = json.loads((project.folder / "teas.json").read_bytes())
        assert {item["framework"] for item in items} == {program}
        return sorted(item["name"] for item in items)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy, since pip builds in the folder that it is given."""
    folder = tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT / "minicrawl", folder / "minicrawl")
    for name in "setup.py", "setup.cfg", "README.md":
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture(scope="module", params=sorted(HERE.glob("scrapy-*.txt")), ids=lambda p: p.stem)
def locked(request, tmp_path_factory, source):
    environment = Environment(tmp_path_factory.mktemp("environment"), request.param)
    # Without the lock as a constraint: pip is free to move whatever minicrawl asks it to.
    environment.run("pip", "install", f"{source}[redis]")
    return environment


@pytest.fixture
def project(tmp_path, site):
    site["/"] = "".join(f'<a href="/{path}">tea</a>' for path in (0, 1, 2, "private"))
    site["/private"] = "<h1>forbidden</h1>"
    site["/robots.txt"] = "User-agent: *\nDisallow: /private"
    for number, name in enumerate(TEAS):
        site[f"/{number}"] = f"<h1>{name}</h1>"
    project = ScrapyProject(tmp_path)
    project.configure(ROBOTSTXT_OBEY=True)
    project["spiders/teas.py"] = f"""
        import scrapy
        from itemloaders.processors import TakeFirst
        from scrapy.linkextractors import LinkExtractor
        from scrapy.loader import ItemLoader
        from scrapy.spiders import CrawlSpider, Rule

        class Tea(scrapy.Item):
            name = scrapy.Field(output_processor=TakeFirst())
            framework = scrapy.Field(output_processor=TakeFirst())

        class Teas(CrawlSpider):
            name = "teas"
            front = "{site.url()}"
            rules = [Rule(LinkExtractor(), "tea")]

            def start_requests(self):
                yield scrapy.Request(self.front)

            def tea(self, response):
                loader = ItemLoader(Tea(), response=response)
                loader.add_css("name", "h1::text")
                loader.add_value("framework", scrapy.Request.__module__.split(".")[0])
                yield loader.load_item()
    """
    return project


def test_no_pin_moves(locked):
    pins = {line.lower() for line in locked.lock.read_text().splitlines() if "==" in line}
    assert pins <= {package.lower() for package in locked.before}
    assert locked.before < locked.packages()
    locked.run("pip", "check")


@pytest.mark.parametrize("program", ["scrapy", "minicrawl"])
def test_both_crawl(locked, project, program):
    assert locked.crawl(program, project) == TEAS


@pytest.mark.parametrize("program", ["scrapy", "minicrawl"])
def test_both_read_a_western_page_that_declares_nothing_over_https(locked, project, program):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(project.folder / "ca.pem")
    project.configure(DOWNLOAD_CA_FILE="ca.pem")
    body = '<a href="/tea"><h1>café</h1></a>'.encode("cp1252")
    reply = OK + b"Content-Type: text/html\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
    with RawServer(reply, tls=server_context(authority.issue_cert("localhost"))) as server:
        front = server.url(host="localhost")
        assert locked.crawl(program, project, "-a", f"front={front}") == ["café"]


@pytest.mark.parametrize("words", [["-s", "JOBDIR=job"], ["--workers", "2"]], ids=" ".join)
def test_a_job_and_workers(locked, project, words):
    assert locked.crawl("minicrawl", project, *words) == TEAS


def test_redis(locked, project, redis_server):
    assert locked.crawl("minicrawl", project, "-s", f"JOB_STORE_URL={redis_server.url}") == TEAS


@pytest.mark.parametrize(("words", "home"), [([], "scrapy"), (["--scrapy-alias"], "minicrawl")])
def test_pytest_has_real_scrapy_unless_it_asks_for_the_alias(locked, project, words, home):
    project["test_home.py"] = f"""
        import scrapy

        def test_home():
            assert scrapy.Request.__module__.startswith("{home}.")
    """
    assert "1 passed" in locked.run("pytest", *words, cwd=project.folder)
