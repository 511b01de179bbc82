"""``--since`` from the command line: kills at the end of a job, retries, and an export."""

import pytest

from tests.support import cli
from tests.support.feeds import read
from tests.support.nights import Shop
from tests.support.site import Reply

SPIDER = """
    import os
    from minicrawl import signals
    from minicrawl.exporters import JsonLinesItemExporter
    from tests.support import nights

    class Mortal(nights.ShopSpider):
        @classmethod
        def from_crawler(cls, crawler, **arguments):
            spider = super().from_crawler(crawler, **arguments)
            if name := arguments.get("die_at"):
                crawler.signals.connect(lambda: os.kill(os.getpid(), 9), getattr(signals, name))
            return spider

    class Dying(JsonLinesItemExporter):
        def export_item(self, item):
            super().export_item(item)
            if item["_change"] == "gone" and os.path.exists("die"):
                os.remove("die")
                os.kill(os.getpid(), 9)
"""
SINCE = ("--since", "history", "--key", "sku")
JOB = (*SINCE, "-sJOBDIR=job", "--anew")


class Nightly(Shop):
    def __init__(self, site, folder, launcher):
        super().__init__(site, folder)
        self.command = lambda *words: launcher.run(*words, cwd=folder)
        cli.write(folder / "mortal.py", SPIDER)

    def crawl(self, *words, status=0):
        result = self.command("runspider", "mortal.py", f"-aorigin={self.site.origin}", *words)
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr or status == 1
        return result.stderr

    def changes(self, name="log.jsonl"):
        return sorted((item["sku"], item["_change"]) for item in read(self.folder / name))

    def change(self):
        self.products["a"]["price"] = 2
        self.lists = [["a", "e"], ["c", "d"]]
        return [("a", "changed"), ("b", "gone"), ("e", "new")]


@pytest.fixture
def shop(site, tmp_path, launcher):
    return Nightly(site, tmp_path, launcher)


@pytest.fixture
def known_shop(shop):
    shop.crawl(*SINCE, "-Ofirst.jsonl")
    return shop


@pytest.mark.parametrize("moment", ["spider_idle", "spider_closed", "feed_exporter_closed", None])
def test_a_job_that_is_killed_at_its_end_gives_each_change_once(known_shop, moment):
    """The moments are before the changes, after them, and before the history moves."""
    shop = known_shop
    expected = shop.change()
    words = [*JOB, "-olog.jsonl", "-Olast.csv", '-sFEED_EXPORTERS={"jsonl": "mortal.Dying"}']
    if moment is None:  # Among the changes.
        (shop.folder / "die").touch()
    shop.crawl(*words, f"-adie_at={moment or ''}", status=-9)
    assert "1 new, 1 changed, 1 gone, 2 unchanged" in shop.crawl(*words)
    assert shop.changes() == shop.changes("last.csv") == expected
    shop.crawl(*words)
    assert (shop.changes(), shop.changes("last.csv")) == (expected, [])


def test_a_job_that_is_killed_once_the_history_has_moved_loses_nothing(known_shop):
    shop = known_shop
    expected = shop.change()
    shop.crawl(*JOB, "-Olast.csv", "-adie_at=engine_stopped", status=-9)
    shop.crawl(*JOB, "-Olast.csv")
    assert shop.changes("last.csv") == expected


def test_a_job_that_ends_twice_is_one_run(known_shop):
    shop = known_shop
    shop.odd = {"/list/1": "<p>We are back soon.", "/p/a": Reply(status=500)}
    shop.crawl(*SINCE, "-sJOBDIR=job", "-olog.jsonl")
    shop.command("job", "job", "--retry-failed")
    shop.crawl(*SINCE, "-sJOBDIR=job", "-olog.jsonl")
    assert shop.changes() == []


def test_a_killed_crawl_leaves_the_history(known_shop):
    shop = known_shop
    expected = shop.change()
    shop.crawl(*SINCE, "-Olog.jsonl", "-adie_at=feed_exporter_closed", status=-9)
    shop.crawl(*SINCE, "-Olog.jsonl")
    assert shop.changes() == expected


def test_a_job_gives_nothing_until_it_has_finished(known_shop):
    shop = known_shop
    expected = shop.change()
    shop.crawl(*SINCE, "-sJOBDIR=job", "-Ofirst.jsonl", "-sCLOSESPIDER_ITEMCOUNT=2")
    assert len(shop.changes("first.jsonl")) == 4
    assert "began with --since" in shop.crawl("-sJOBDIR=job", "-Ofirst.jsonl", status=2)
    shop.crawl(*SINCE, "-sJOBDIR=job", "-Ofirst.jsonl")
    assert shop.changes("first.jsonl") == expected


def test_a_job_that_began_without_since_is_refused(known_shop):
    known_shop.crawl("-sJOBDIR=job", "-olog.jsonl", "-sCLOSESPIDER_ITEMCOUNT=2")
    assert "began without --since" in known_shop.crawl(*JOB, "-olog.jsonl", status=2)


def test_a_job_that_has_lost_its_items_is_refused(known_shop):
    known_shop.crawl(*JOB, "-olog.jsonl", "-sCLOSESPIDER_ITEMCOUNT=2")
    (known_shop.folder / "job" / "changes.sqlite").unlink()
    assert "start anew" in known_shop.crawl(*JOB, "-olog.jsonl", status=2)


@pytest.mark.parametrize("checks", [[], ["-sEXPECT_MAX_FAILED=0"]])
def test_retried_failures_add_only_what_they_bring(known_shop, checks):
    shop = known_shop
    expected = shop.change()
    shop.products["c"]["price"] = 2
    shop.odd["/list/1"] = Reply(status=500)
    words = [*SINCE, "-sJOBDIR=job", "-olog.jsonl", *checks]
    shop.crawl(*words, status=3 if checks else 0)
    assert shop.changes() == [("a", "changed"), ("e", "new")]
    shop.odd.clear()
    shop.command("job", "job", "--retry-failed")
    shop.crawl(*words)
    assert shop.changes() == sorted([*expected, ("c", "changed")])


def test_the_export_of_a_job_on_redis(shop, redis_server):
    job = [f"-sJOB_STORE_URL={redis_server.url}", "-sJOB_KEEP_ITEMS=1", "--anew"]

    def night(*words, crawl_status=0, status=0):
        shop.crawl(*job, "-sJOB_ANEW_AFTER=0", *words, status=crawl_status)
        result = shop.command("job", redis_server.url, "--export", "log.jsonl", *SINCE)
        assert result.returncode == status, result.stderr
        return result.stderr if status else shop.changes()

    assert "has not finished" in night("-sCLOSESPIDER_ITEMCOUNT=1", status=2)
    assert night() == [(sku, "new") for sku in "abcd"]
    shop.change()
    shop.odd["/list/1"] = Reply(status=500)
    assert night() == [("a", "changed"), ("e", "new")]
    shop.odd = {"/p/d": Reply(status=404)}
    assert "was a bad run" in night("-sEXPECT_MIN_ITEMS=9", crawl_status=3, status=2)
    assert night() == [("b", "gone"), ("d", "gone")]


def test_options_that_would_do_nothing_are_refused(shop):
    assert "Add --since" in shop.crawl("--key", "sku", status=2)
    assert "Add --since" in shop.crawl("--ignore", "at", status=2)
    assert "empty DIR" in shop.crawl("--since", "", "--key", "sku", status=2)
    result = shop.command("parse", shop.site.url("/list/0"), "--spider", "mortal.py", *SINCE)
    assert (result.returncode, shop.site.visits) == (2, [])


def test_a_trial_leaves_the_history_alone(shop):
    cli.write(shop.folder / "mortal.py", SPIDER + "    Mortal.custom_settings = {'SINCE_DIR': 'h'}")
    words = ["--spider", "mortal.py", "-c", "parse_product"]
    result = shop.command("parse", shop.site.url("/p/a"), *words)
    assert result.returncode == 0, result.stderr
    assert not (shop.folder / "h").exists()
