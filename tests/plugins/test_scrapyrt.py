from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from threading import Event

import pytest

from tests.support import programs
from tests.support.proxies import free_port


@contextmanager
def scrapyrt(project):
    """Gives a function from a query to the server's answer."""
    port = free_port()
    words = (*programs.EXEC, "scrapyrt", "--ip", "127.0.0.1", "--port", port)
    with programs.serving(*words, cwd=project.folder):
        programs.wait_for(partial(programs.fetch, f"http://127.0.0.1:{port}/"))
        yield lambda query: programs.ask(f"http://127.0.0.1:{port}/crawl.json?{query}")


def names(answer):
    return sorted(item["name"] for item in answer["items"])


@pytest.mark.parametrize(
    "settings",
    [{}, {"WORKERS": 2}, {"JOBDIR": "jobs/%(name)s", "JOB_ANEW": True}],
    ids=["plain", "workers", "job"],
)
def test_each_call_is_a_crawl(project, catalogue, settings):
    project.configure(**settings)
    project["spiders/broken.py"] = """
        import scrapy

        class Broken(scrapy.Spider):
            name = "broken"

            def parse(self, response):
                raise ValueError(f"raised in {scrapy.Spider.__module__}")
    """
    with scrapyrt(project) as ask:
        answer = ask(f"spider_name=teas&url={catalogue.url()}")
        assert names(answer) == ["a", "b", "c"]
        assert answer["stats"]["finish_reason"] == "finished"
        assert names(ask("spider_name=teas&spider_start=true")) == ["a", "b", "c"]
        assert names(ask(f"spider_name=teas&url={catalogue.url('/b')}&callback=product")) == ["b"]
        limited = ask(f"spider_name=teas&url={catalogue.url()}&max_requests=1")
        assert "only 1 requests" in limited["stats"]["finish_reason"]
        assert "not found: nobody" in ask("spider_name=nobody&spider_start=true")["message"]
        [error] = ask(f"spider_name=broken&url={catalogue.url()}")["errors"]
        assert "raised in minicrawl.spiders" in error
    logs = [path.read_text() for path in (project.folder / "logs/teas").iterdir()]
    assert any(catalogue.url("/c") in log for log in logs)


def test_a_job_that_is_running_or_finished_refuses_the_call_with_the_reason(project, catalogue):
    project.configure(JOBDIR="job")
    may_answer = Event()
    catalogue["/slow"] = lambda visit: may_answer.wait(40) and '<a href="/a">tea</a>'
    query = f"spider_name=teas&url={catalogue.url('/slow')}"
    with scrapyrt(project) as ask, ThreadPoolExecutor() as thread:
        first = thread.submit(ask, query)
        programs.wait_for(lambda: catalogue.visits)
        meanwhile = ask(query)
        may_answer.set()
        assert names(first.result()) == ["a"]
        assert "is running" in meanwhile["message"]
        assert "is finished" in ask(query)["stats"]["job/not_started"]
