"""Extensions that note what they hear, and in which process they hear it."""

import json
import os
from pathlib import Path

from minicrawl import signals
from minicrawl.extensions.corestats import CoreStats
from tests.conformance.pages import NUMBERS
from tests.conformance.row import PageSpider, Row

page_parsed = object()


def note(event, page=None):
    with Path("heard.jsonl").open("a") as file:
        file.write(json.dumps({"event": event, "page": page, "pid": os.getpid()}) + "\n")


def processes_that_heard(cell, event):
    return [each["pid"] for each in cell.read("heard.jsonl") if each["event"] == event]


def expect_each_page(cell, event):
    heard = sorted(each["page"] for each in cell.read("heard.jsonl") if each["event"] == event)
    if "killed" in cell.traits:
        assert set(heard) == set(NUMBERS), event
    else:
        assert heard == NUMBERS, event


def heard_in_the_parent(*events):
    def check(cell):
        parents = processes_that_heard(cell, "opened")
        assert len(parents) == (2 if "killed" in cell.traits else 1)
        assert parents[-1] == cell.pid
        for event in events:
            expect_each_page(cell, event)
            assert set(processes_that_heard(cell, event)) == set(parents), event

    return check


def heard_in_each_process(cell):
    expect_each_page(cell, "response")
    expect_each_page(cell, "parsed")
    listeners = set(processes_that_heard(cell, "parsed"))
    assert listeners <= set(processes_that_heard(cell, "opened"))
    assert (cell.pid in listeners) == ("workers" not in cell.traits)


class Subclass(CoreStats):
    def spider_opened(self, spider):
        super().spider_opened(spider)
        note("opened")

    def item_scraped(self, item, spider):
        super().item_scraped(item, spider)
        note("item", item["page"])


class Own:
    @classmethod
    def from_crawler(cls, crawler):
        extension = cls()
        crawler.signals.connect(extension.opened, signals.spider_opened)
        crawler.signals.connect(extension.received, signals.response_received)
        crawler.signals.connect(extension.parsed, page_parsed)
        crawler.signals.connect(extension.scraped, signals.item_scraped)
        return extension

    def opened(self):
        note("opened")

    def received(self, response, request):
        assert response.url == request.url
        note("response", int(response.css("h1::text").get()))

    def parsed(self, page):
        note("parsed", page)

    def scraped(self, item):
        note("item", item["page"])


class InWorkers(Own):
    run_in_workers = True


def item_of(spider, response):
    item = PageSpider.item_of(spider, response)
    spider.crawler.signals.send_catch_log(page_parsed, page=item["page"])
    return item


class Truncating:
    """Keeps a journal of the items, and cuts it back to the saved offset on a resume."""

    JOURNAL = Path("journal.jsonl")

    def __init__(self):
        self._offset = 0

    @classmethod
    def from_crawler(cls, crawler):
        extension = cls()
        crawler.signals.connect(extension.opened, signals.spider_opened)
        crawler.signals.connect(extension.scraped, signals.item_scraped)
        return extension

    def opened(self):
        self.JOURNAL.touch()

    def scraped(self, item):
        with self.JOURNAL.open("ab") as file:
            self._offset += file.write(b"%d\n" % item["page"])

    async def checkpoint(self, spider):
        return {"offset": self._offset}

    def restore_checkpoint(self, state):
        self._offset = state["offset"]
        os.truncate(self.JOURNAL, self._offset)


def journal_has_each_item_once(cell):
    assert sorted(cell.read("journal.jsonl")) == NUMBERS


ROWS = [
    Row(
        "extension_subclass",
        {"EXTENSIONS": {CoreStats: None, Subclass: 0}},
        check=heard_in_the_parent("item"),
    ),
    Row(
        "extension_own",
        {"EXTENSIONS": {Own: 0}},
        spider={"item_of": item_of},
        check=heard_in_the_parent("response", "parsed", "item"),
    ),
    Row(
        "extension_per_process",
        {"EXTENSIONS": {InWorkers: 0}},
        spider={"item_of": item_of},
        check=heard_in_each_process,
    ),
    Row(
        "extension_truncating",
        {"EXTENSIONS": {Truncating: 0}},
        refused={"redis": "restore_checkpoint"},
        check=journal_has_each_item_once,
    ),
]
