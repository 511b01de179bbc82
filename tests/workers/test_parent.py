"""A crawl with workers is still one crawl."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter

import pytest

from tests.support import cli, consent
from tests.support.site import Reply, redirect

FOLLOW = """
def parse(self, response):
    yield {"url": response.url, "pid": os.getpid()}
    yield from response.follow_all(css="a")
"""


def test_the_workers_share_one_site_one_filter_and_one_summary(run, site):
    result = run(FOLLOW, "-sSTATS_DUMP=1")
    assert result.returncode == 0, result.stderr
    assert len(result.items) == len(site.targets) == len(set(site.targets)) == 41
    assert len({item["pid"] for item in result.items}) == 2
    assert result.stderr.count("41 pages, 41 items") == 1
    assert "'dupefilter/filtered': 80" in result.stderr
    assert "'downloader/response_status_count/200': 41" in result.stderr


def test_the_start_runs_once_and_workers_see_what_it_set(run, site):
    result = run("""
        def start_requests(self):
            self.word = "set at the start"
            yield Request(self.start_urls[0], dont_filter=True)

        def parse(self, response):
            yield {"word": self.word}
    """)
    assert (site.targets, result.items) == (["/"], [{"word": "set at the start"}])


def test_an_item_limit_is_exact_though_a_callback_has_no_end(run):
    endless = "def parse(self, response):\n    while True:\n        yield {'n': 1}"
    for spider in (FOLLOW, endless):
        result = run(spider, "-sCLOSESPIDER_ITEMCOUNT=5")
        assert (result.returncode, len(result.items)) == (0, 5), result.stderr


def test_a_page_limit_counts_the_pages_of_all_workers(run):
    result = run(FOLLOW, "-sCLOSESPIDER_PAGECOUNT=6", "-sCONCURRENT_REQUESTS=2")
    assert "closespider_pagecount" in result.stderr
    assert 6 <= len(result.items) < 12


def test_an_error_in_a_worker_is_logged_and_decides_the_exit_status(run):
    result = run("def parse(self, response):\n    yield {'n': 1}\n    raise KeyError('oops')")
    assert (result.returncode, result.items) == (1, [{"n": 1}])
    assert "raise KeyError('oops')" in result.stderr
    assert "1  KeyError in S.parse" in result.stderr


def test_a_callback_can_close_the_crawl(run):
    result = run(FOLLOW + "    if 'page' in response.url:\n        raise CloseSpider('enough')")
    assert "closed (enough)" in result.stderr
    assert result.returncode == 0


def test_retries_redirects_and_errbacks_work(run, site):
    replies = iter([Reply(status=500), redirect("/missing")])
    site["/"] = lambda visit: next(replies)
    result = run("""
        def start_requests(self):
            yield Request(self.start_urls[0], errback=self.failed, meta={"tag": (1, b"x")})

        def failed(self, failure):
            tag = failure.request.meta["tag"]
            yield {"status": failure.value.response.status, "tag": repr(tag)}
    """)
    assert site.targets == ["/", "/", "/missing"]
    assert result.items == [{"status": 404, "tag": "(1, b'x')"}]


def test_no_page_behind_a_consent_step_is_lost(run, site):
    urls = consent.guard(site)
    result = run("""
        def parse(self, response):
            yield {"url": response.url}
            for number, link in enumerate(response.css("a")):
                yield response.follow(link, meta={"cookiejar": number})
    """)
    assert sorted(item["url"] for item in result.items) == urls


def test_a_login_holds_in_every_worker(run, site):
    site["/"] = Reply(site.pages["/"], headers={"Set-Cookie": "session=abc"})
    run(FOLLOW, workers=3)
    assert Counter(visit.headers["Cookie"] for visit in site.visits) == {None: 1, "session=abc": 40}


def test_a_request_that_cannot_cross_stays_in_its_process(run, site):
    result = run("""
        def start_requests(self):
            yield Request(self.start_urls[0], lambda response: response.follow("/page?first"))

        def parse(self, response):
            for link in response.css("a") * 2:
                home = os.getpid()
                yield response.follow(link, lambda _: {"at home": home == os.getpid()})
                yield response.follow("/page?s", self.read, meta={"link": link})

        def read(self, response):
            yield {"link": response.meta["link"].attrib["href"]}
    """)
    assert sorted(result.items, key=str) == [*[{"at home": True}] * 2, {"link": "/page?0"}]
    assert len(site.targets) == 5


def test_a_field_that_cannot_cross_is_reported_and_the_rest_is_kept(run):
    result = run("def parse(self, response):\n    yield {'n': 1, 'link': response.css('a')[0]}")
    assert (result.returncode, result.items) == (1, [{"n": 1}])
    assert "The item lacks link" in result.stderr


PIPELINES = """
class Each:
    run_in_workers = True

    def process_item(self, item):
        if item["url"].endswith("?7"):
            raise DropItem
        return {**item, "each": os.getpid()}

    def close_spider(self):
        Path(f"closed-{os.getpid()}").touch()

class Marked:
    run_once = True

    async def process_item(self, item):
        await asyncio.sleep(0)
        return {**item, "once": os.getpid()}

class Writer:
    def open_spider(self):
        self.file = open("urls.txt", "w")

    def process_item(self, item):
        print(item["url"], file=self.file)
        return item

    def close_spider(self):
        self.file.close()
"""


def test_a_pipeline_that_asks_for_it_runs_in_each_worker(run, tmp_path):
    settings = "custom_settings = {'ITEM_PIPELINES': {Each: 1, Marked: 2}}"
    with run.start(settings + FOLLOW, before=PIPELINES) as process:
        items = run.finish(process).items
    assert len(items) == 40
    assert all(item["each"] == item["pid"] and item["once"] == process.pid for item in items)
    assert len(list(tmp_path.glob("closed-*"))) == 3


def test_any_other_pipeline_runs_once(run, tmp_path):
    run("custom_settings = {'ITEM_PIPELINES': {Writer: 1}}" + FOLLOW, before=PIPELINES)
    assert len(set((tmp_path / "urls.txt").read_text().splitlines())) == 41


def test_a_file_that_was_opened_on_import_and_never_closed_gets_each_line_once(run, tmp_path):
    body = "def parse(self, response):\n    notes.write('callback\\n')"
    run(body, before="notes = open('notes.txt', 'a')\nnotes.write('import\\n')")
    assert (tmp_path / "notes.txt").read_text() == "import\ncallback\n"


def test_a_worker_can_add_requests_when_the_crawl_is_idle(run):
    result = run("""
        later = None

        @classmethod
        def from_crawler(cls, crawler):
            spider = super().from_crawler(crawler)
            crawler.signals.connect(spider.idle, signals.spider_idle)
            return spider

        def parse(self, response):
            self.later = response.follow("/page", self.last)

        def last(self, response):
            yield {"last": True}

        def idle(self):
            if self.later:
                self.crawler.engine.crawl(self.later)
                self.later = None
                raise DontCloseSpider
    """)
    assert result.items == [{"last": True}]


def test_a_worker_that_cannot_start_stops_the_crawl_before_any_request(run, site):
    result = run(
        "def __init__(self):\n    assert os.getpid() == PARENT, 'only one of me'",
        before="PARENT = os.getpid()",
    )
    assert (result.returncode, site.targets) == (2, [])
    assert "A worker could not start. AssertionError: only one of me" in result.stderr


@pytest.mark.parametrize("workers", ["0", "many"])
def test_a_wrong_number_of_workers_is_refused(run, workers):
    result = run(FOLLOW, workers=workers)
    assert result.returncode == 2
    assert "WORKERS must be 1 or more, or auto" in result.stderr


def test_ctrl_c_finishes_the_work_in_hand(run, site):
    arrived, may_answer = threading.Event(), threading.Event()
    site["/page"] = lambda visit: arrived.set() or (may_answer.wait() and "page")
    with run.start(FOLLOW, "-sCONCURRENT_REQUESTS=4") as process:
        workers = run.worker_ids(process)
        arrived.wait()
        for pid in (*workers, process.pid):
            os.kill(pid, signal.SIGINT)
        next(line for line in process.stderr if "Closing spider" in line)
        may_answer.set()
        result = run.finish(process)
    assert 2 <= len(result.items) == len(site.targets) <= 5
    assert not any(map(run.is_running, workers))


def test_no_worker_outlives_a_killed_parent(run, tmp_path):
    stuck = "def parse(self, response):\n    Path('stuck').touch()\n    while True: pass"
    with run.start(stuck) as process:
        workers = run.worker_ids(process)
        while not (tmp_path / "stuck").exists():
            time.sleep(0.01)
        process.kill()
        run.finish(process)  # The pipes close when the last process that holds them has ended.
    assert not any(map(run.is_running, workers))


@pytest.mark.parametrize("reactor", ["", "'TWISTED_REACTOR': None"])
def test_a_script_runs_crawls_with_workers_one_after_another(run, site, tmp_path, reactor):
    script = f"""
        import minicrawl
        from minicrawl.crawler import CrawlerProcess

        def crawl(then):
            class Local(minicrawl.Spider):
                name, start_urls = "local", [{site.url()!r}]

                def parse(self, response):
                    yield {{"url": response.url}}

            crawler = process.create_crawler(Local)
            crawler.signals.connect(show, minicrawl.signals.item_scraped)
            return process.crawl(crawler).addCallback(then)

        def show(item, response):
            print(item["url"] == response.url, response.status)

        print("before")
        process = CrawlerProcess({{"WORKERS": 2, {reactor}}})
        crawl(lambda _: crawl(lambda _: None))
        process.start()
    """
    command = [sys.executable, cli.write(tmp_path / "script.py", script)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=50)
    assert result.stdout == "before\nTrue 200\nTrue 200\n", result.stderr


@pytest.mark.parametrize("question", ["len(scheduler)", "scheduler.df", "scheduler.mqs"])
def test_a_callback_that_asks_about_the_queue_is_told_where_it_is(run, question):
    result = run(f"""
        def parse(self, response):
            if scheduler := self.crawler.engine.slot.scheduler:
                yield {{"answer": {question}}}
    """)
    assert result.returncode == 1
    assert "Ask in a pipeline or an extension" in result.stderr


@pytest.mark.parametrize("workers", [1, 2])
def test_errors_that_the_log_leaves_out_are_in_its_count(run, workers):
    body = """
        def parse(self, response):
            yield from response.follow_all(css="a", callback=self.page)

        def page(self, response):
            raise KeyError("price")
    """
    result = run(body, "-sSTATS_DUMP=1", "-sTOLERATED_ERRORS=40", workers=workers)
    assert result.stderr.count("ERROR: KeyError") <= 10 * workers
    assert "'log_count/ERROR': 40," in result.stderr
