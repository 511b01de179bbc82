"""Crawls in Celery's tasks and APScheduler's jobs."""

import json

import pytest

from tests.support import cli, programs

CRAWLS = """
import os, sys
import minicrawl
from minicrawl.crawler import CrawlerProcess

class Teas(minicrawl.Spider):
    name = "teas"

    def parse(self, response):
        yield from response.follow_all(css="a", callback=lambda page: {"url": page.url})

def streamed(url, workers=1):
    return len(list(minicrawl.crawl(Teas, {"WORKERS": workers}, start_urls=[url])))

def processed(url):
    process = CrawlerProcess(install_root_handler=False)
    crawler = process.create_crawler(Teas)
    process.crawl(crawler, start_urls=[url])
    process.start()
    return crawler.stats.get_value("item_scraped_count")
"""


@pytest.fixture(autouse=True)
def crawls(tmp_path):
    cli.write(tmp_path / "crawls.py", CRAWLS)


def test_celery_children_crawl_again_and_again(catalogue, redis_server, tmp_path):
    from celery import Celery

    url = redis_server.url
    cli.write(
        tmp_path / "tasks.py",
        f"""
        from celery import Celery
        import crawls

        app = Celery(broker="{url}", backend="{url}")
        app.task(name="streamed")(crawls.streamed)
        app.task(name="processed")(crawls.processed)
        crawls.streamed("{catalogue.url()}")  # So the pool forks from a running reactor.
        """,
    )
    words = ["celery", "-A", "tasks", "worker", "--pool", "prefork", "--concurrency", "2"]
    words += ["--without-mingle", "--without-gossip"]
    with Celery(broker=url, backend=url) as app, programs.serving(*words, cwd=tmp_path) as worker:
        for name, extra in [("processed", []), ("streamed", []), ("streamed", [2])]:
            results = [app.send_task(name, [catalogue.url(), *extra]) for _ in range(4)]
            assert [result.get(40) for result in results] == [3] * 4
    assert worker.returncode == 0
    assert "Traceback" not in (tmp_path / "server.log").read_text()


@pytest.mark.parametrize(("function", "threads"), [("streamed", 3), ("processed", 1)])
def test_a_schedulers_threads_crawl(catalogue, tmp_path, function, threads):
    cli.write(
        tmp_path / "nightly.py",
        f"""
        from queue import Queue
        from apscheduler.events import EVENT_JOB_ERROR, EVENT_JOB_EXECUTED
        from apscheduler.executors.pool import ThreadPoolExecutor
        from apscheduler.schedulers.background import BackgroundScheduler
        import crawls

        events = Queue()
        scheduler = BackgroundScheduler(executors={{"default": ThreadPoolExecutor({threads})}})
        scheduler.add_listener(events.put, EVENT_JOB_ERROR | EVENT_JOB_EXECUTED)
        for url in ["{catalogue.url()}"] * 4:
            scheduler.add_job(crawls.{function}, args=[url], misfire_grace_time=None)
        scheduler.start()
        print([events.get().retval for _ in range(4)])
        scheduler.shutdown()
        """,
    )
    done = programs.run("python", "nightly.py", cwd=tmp_path)
    assert (json.loads(done.stdout), done.stderr) == ([3] * 4, "")
