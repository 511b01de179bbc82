"""What a resume must neither lose nor repeat, in each kind of job."""

import json
import resource

import pytest

from tests.support import cli
from tests.support.scripted import Runner
from tests.support.site import Reply


class Job:
    def __init__(self, runner, place, options, workers):
        self._runner, self._options, self._workers = runner, options, workers
        self.place = place

    def run(self, body, *options, before=""):
        return self._runner(body, *self._options, *options, workers=self._workers, before=before)

    def command(self, *words):
        return cli.run("job", self.place, *words, cwd=self._runner.folder)

    def items(self):
        if self.place != "job":
            self.command("--export", "items.jsonl")
        lines = (self._runner.folder / "items.jsonl").read_text().splitlines()
        return sorted(map(json.loads, lines), key=str)


@pytest.fixture(params=["directory", "workers", "redis"])
def job(request, site, tmp_path):
    site["/"] = site["/page"] = "page"
    runner = Runner(site, tmp_path)
    if request.param != "redis":
        return Job(runner, "job", ["-sJOBDIR=job"], 2 if request.param == "workers" else 1)
    url = request.getfixturevalue("redis_server").url
    options = [f"-sJOB_STORE_URL={url}", "-sJOB_KEEP_ITEMS=1", "-sJOB_LEASE_SECONDS=1"]
    return Job(runner, url, options, 1)


@pytest.mark.parametrize("row_next_time", ["response.css('p')", "None"])
def test_a_pinned_request_that_another_page_leads_to_next_time(job, row_next_time):
    body = f"""
        def parse(self, response):
            yield response.follow("/page?first", self.listing, priority=not RESUMED)
            yield response.follow("/page?second", self.listing, priority=RESUMED)

        async def listing(self, response):
            if response.url.endswith("first") == RESUMED:
                await asyncio.sleep(0.5 if RESUMED else 60)
            row = {row_next_time} if RESUMED else response.css("p")
            yield response.follow("/page?tea", self.product, meta={{"row": row}})

        def product(self, response):
            yield {{"name": "tea"}}
            yield response.follow("/page?reviews", lambda reply: self.reviews())

        async def reviews(self):
            if not RESUMED:
                await asyncio.sleep(1)  # Past a commit.
                Path("died").touch()
                os.kill(PARENT, signal.SIGKILL)
                await asyncio.sleep(60)
            yield {{"name": "reviews"}}
    """
    before = "RESUMED = Path('died').exists()\nPARENT = os.getpid()"
    assert job.run(body, before=before).returncode == -9
    assert job.run(body, before=before).returncode == 0
    assert job.items() == [{"name": "reviews"}, {"name": "tea"}]


def test_a_failure_that_an_errback_has_made_good_is_not_tried_again(job, site):
    site["/mirror"] = "tea"
    site["/list"] = lambda visit: Reply(status=404 if visit.target.endswith("2") else 200)
    site["/gone"] = site["/lost"] = Reply(status=404)
    body = """
        def parse(self, response):
            yield response.follow("/gone", self.product, errback=self.try_mirror)
            yield response.follow("/lost", self.product, errback=self.send_duplicate)
            yield response.follow("/list?2", self.product, errback=self.skip_page)

        def send_duplicate(self, failure):
            yield failure.request.copy()

        def skip_page(self, failure):
            yield Request(self.start_urls[0] + "list?3", lambda response: None)

        def try_mirror(self, failure):
            yield failure.request.replace(url=self.start_urls[0] + "mirror")

        def product(self, response):
            yield {"name": response.text}
    """
    job.run(body)
    site["/gone"], site["/lost"], site["/list"] = "tea", "found", "list"
    assert "Queued again: 2." in job.command("--retry-failed").stdout
    job.run(body)
    assert job.items() == [{"name": "found"}, {"name": "list"}, {"name": "tea"}]


def test_a_checkpoint_that_fails_stops_the_crawl_and_loses_nothing(job, tmp_path):
    pipeline = """
        class Batching:
            rows = []

            def process_item(self, item):
                self.rows.append(item["n"])
                return item

            async def checkpoint(self):
                rows, self.rows = self.rows, []
                if rows and not Path("mended").exists():
                    raise ConnectionError("the database is away")
                with open("rows.txt", "a") as file:
                    print(*rows, file=file)
    """
    body = """
        custom_settings = {"ITEM_PIPELINES": {Batching: 1}}

        def parse(self, response):
            yield from ({"n": n} for n in range(3))
    """
    result = job.run(body, before=pipeline)
    assert result.returncode == 1
    assert "Batching.checkpoint() failed (ConnectionError: the database is away)" in result.stderr
    (tmp_path / "mended").touch()
    assert job.run(body, before=pipeline).returncode == 0
    assert job.items() == [{"n": n} for n in range(3)]
    assert (tmp_path / "rows.txt").read_text().split() == ["0", "1", "2"]


def test_an_item_may_wait_in_a_pipeline_for_the_checkpoint(job):
    pipeline = """
        class Acknowledging:
            waiting = []

            async def process_item(self, item):
                self.waiting.append(asyncio.Event())
                await self.waiting[-1].wait()
                return item

            def checkpoint(self):
                while self.waiting:
                    self.waiting.pop().set()
    """
    if job.place == "job":
        pipeline += "        restore_checkpoint = print"
    body = "custom_settings = {'ITEM_PIPELINES': {Acknowledging: 1}}\nparse = lambda *_: {'n': 1}"
    assert job.run(body, before=pipeline).returncode == 0
    assert job.items() == [{"n": 1}]


def test_files_that_met_a_full_disk_come_with_the_same_command(job, site, tmp_path):
    site["/leaflet"] = Reply(b"x" * 3_000_000)
    body = """
        custom_settings = {"ITEM_PIPELINES": {"minicrawl.pipelines.files.FilesPipeline": 1}}

        def parse(self, response):
            yield {"file_urls": [response.urljoin("/leaflet")]}
    """
    little_room = f"import resource\nresource.setrlimit({resource.RLIMIT_FSIZE}, (2_000_000,) * 2)"
    result = job.run(body, "-sFILES_STORE=files", before=little_room)
    assert result.returncode == 1
    assert "Make room, and run the same command." in result.stderr
    assert job.run(body, "-sFILES_STORE=files").returncode == 0
    [item] = job.items()
    assert (tmp_path / "files" / item["files"][0]["path"]).stat().st_size == 3_000_000


@pytest.mark.parametrize("way", ["", "await asyncio.sleep(0.05); "])
def test_a_page_that_kills_the_process_is_set_aside_and_no_other(site, tmp_path, way):
    site["/page"] = "page"
    job = Job(Runner(site, tmp_path), "job", ["-sJOBDIR=job"], 1)
    body = f"""
        start_urls = {[site.url(f"/page?{n}") for n in range(8)]}

        async def parse(self, response):
            if response.url.endswith("?2") and not Path("mended").exists():
                {way}os.kill(os.getpid(), signal.SIGKILL)
            yield {{"url": response.url}}
    """
    result = next(each for each in (job.run(body) for _ in range(6)) if each.returncode != -9)
    assert (result.returncode, len(result.items)) == (1, 7)
    assert f"{site.url('/page?2')}: The process died 3 times in a row" in result.stderr
    (tmp_path / "mended").touch()
    job.command("--retry-failed")
    assert len(job.run(body).items) == 8


def test_a_stat_of_the_start_up_is_not_added_to_itself(site, tmp_path):
    site["/page"] = "page"
    job = Job(Runner(site, tmp_path), "job", ["-sJOBDIR=job"], 1)
    body = f"""
        start_urls = {[site.url(f"/page?{n}") for n in range(4)]}

        @classmethod
        def from_crawler(cls, crawler):
            crawler.stats.set_value("planned", 4)
            return super().from_crawler(crawler)

        def parse(self, response):
            yield {{"planned": self.crawler.stats.get_value("planned")}}
    """
    job.run(body, "-sCLOSESPIDER_ITEMCOUNT=2")
    assert job.run(body).items == [{"planned": 4}] * 4


@pytest.mark.parametrize("workers", [1, 2])
def test_an_item_that_failed_after_it_was_remembered_is_not_dropped(site, tmp_path, workers):
    site["/"] = "page"
    job = Job(Runner(site, tmp_path), "job", ["-sJOBDIR=job"], workers)
    pipelines = """
        class Unique:
            seen = set()

            def process_item(self, item):
                if item["n"] in self.seen:
                    raise DropItem
                self.seen.add(item["n"])
                return item

            def checkpoint(self):
                return self.seen

            def restore_checkpoint(self, state):
                self.seen = state

        class Faulty:
            def process_item(self, item):
                assert item["n"] != 1 or Path("mended").exists()
                return item
    """
    body = """
        custom_settings = {"ITEM_PIPELINES": {Unique: 1, Faulty: 2}}

        def parse(self, response):
            yield from ({"n": n} for n in (0, 1, 0, 2))
    """
    assert job.run(body, before=pipelines).returncode == 1
    (tmp_path / "mended").touch()
    job.command("--retry-failed")
    job.run(body, before=pipelines)
    assert job.items() == [{"n": 0}, {"n": 1}, {"n": 2}]


@pytest.mark.parametrize("forget", ["fingerprints.clear()", "fingerprints = set()"])
def test_a_filter_that_is_emptied_lets_pages_through_again(job, site, forget):
    before = f"""
        class Rounds:
            def process_item(self, item, spider):
                if item["round"] < 3:
                    spider.crawler.engine.slot.scheduler.df.{forget}
                url = spider.start_urls[0] + "page"
                again = Request(url, spider.page, cb_kwargs={{"round": item["round"] + 1}})
                spider.crawler.engine.crawl(again)
                return item
    """
    body = """
        custom_settings = {"ITEM_PIPELINES": {Rounds: 1}}

        def parse(self, response):
            yield response.follow("/page", self.page)

        def page(self, response, round=1):
            yield {"round": round}
    """
    result = job.run(body, before=before)
    assert result.returncode == 0, result.stderr
    assert job.items() == [{"round": 1}, {"round": 2}, {"round": 3}]
