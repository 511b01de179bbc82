"""What an outage that outlasts the wait does to a job."""

import pytest

from tests.support import cli
from tests.support.feeds import read
from tests.support.site import Reply, Site

SPIDER = """
    import minicrawl

    class Shop(minicrawl.Spider):
        name = "shop"

        def start_requests(self):
            origins = [self.origin] * 100
            if hasattr(self, "lesser"):
                origins[:12] = [self.lesser] * 12
            return (minicrawl.Request(f"{origin}/{n}") for n, origin in enumerate(origins))

        def parse(self, response):
            yield {"url": response.url}
"""


@pytest.fixture(params=["job", "workers", "redis"])
def job(request, tmp_path):
    """The job's name for `minicrawl job`, and the options of its crawl."""
    cli.write(tmp_path / "shop.py", SPIDER)
    if request.param == "redis":
        url = request.getfixturevalue("redis_server").url
        return url, [f"-sJOB_STORE_URL={url}"]
    return "job", ["-sJOBDIR=job", *["--workers=2"] * (request.param == "workers")]


def serve(site, answers):
    """The site gives so many pages, and is then down."""
    left = iter(range(answers))

    def answer(visit):
        return Reply(status=500) if next(left, None) is None else "page"

    site.pages.update({f"/{number}": answer for number in range(100)})
    site["/robots.txt"] = "" if answers else Reply(status=500)


def crawl(site, folder, options):
    settings = ["-sOUTAGE_WAIT=0.2", "-sROBOTSTXT_OBEY=1", "-oitems.jsonl"]
    return cli.run(
        "runspider", "shop.py", f"-aorigin={site.origin}", *settings, *options, cwd=folder
    )


def test_the_same_command_fetches_what_an_outage_cost(job, site, tmp_path):
    for answers, status in [(30, 1), (0, 1), (100, 0)]:
        serve(site, answers)
        done = crawl(site, tmp_path, job[1])
        assert done.returncode == status, done.stderr
        assert ("70 of" in done.stderr) == bool(status), done.stderr
    urls = sorted(item["url"] for item in read(tmp_path / "items.jsonl"))
    assert urls == sorted(site.url(f"/{number}") for number in range(100))


def test_a_job_whose_main_host_is_down_at_the_end_keeps_even_a_few(job, site, tmp_path):
    for answers, status in [(98, 1), (100, 0)]:
        serve(site, answers)
        done = crawl(site, tmp_path, job[1])
        assert done.returncode == status, done.stderr
        assert ("still down" in done.stderr) == bool(status), done.stderr
    assert len(read(tmp_path / "items.jsonl")) == 100


def test_a_few_lost_requests_are_failures_of_a_finished_job(job, site, tmp_path):
    serve(site, 100)
    with Site() as lesser:
        serve(lesser, 4)
        done = crawl(site, tmp_path, [*job[1], f"-alesser={lesser.origin}"])
    assert done.returncode == 0, done.stderr
    report = cli.run("job", job[0], cwd=tmp_path).stdout
    assert "HostDownError" in report
    assert "finished" in report.replace("unfinished", "")
