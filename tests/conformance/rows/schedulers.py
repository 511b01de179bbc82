"""Each scheduler refuses one page on the way in, and tags the rest on the way out."""

import json
from pathlib import Path

from minicrawl.core.scheduler import Scheduler
from tests.conformance.pages import LAST, NUMBERS, UNWANTED, is_unwanted, items, path_of
from tests.conformance.row import Row


def tagged(request):
    if request is not None:
        request.headers["X-Tag"] = "scheduler"
    return request


class Subclass(Scheduler):
    def enqueue_request(self, request):
        return not is_unwanted(request) and super().enqueue_request(request)

    def next_request(self):
        return tagged(super().next_request())


class WithOwnQueue(Subclass):
    """Some pages never reach the stock store. The kill comes while one of them is lent."""

    KEPT = (path_of(2), path_of(6), path_of(9), path_of(10))

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.express = []

    def enqueue_request(self, request):
        if not request.url.endswith(self.KEPT):
            return super().enqueue_request(request)
        if not request.dont_filter and self.df.request_seen(request):
            return False
        self.express.append(request)
        return True

    def next_request(self):
        return tagged(self.express.pop()) if self.express else super().next_request()

    def has_pending_requests(self):
        return bool(self.express) or super().has_pending_requests()


class Delegating:
    def __init__(self, stock):
        self._stock = stock

    @classmethod
    def from_crawler(cls, crawler):
        return cls(Scheduler.from_crawler(crawler))

    def open(self, spider):
        return self._stock.open(spider)

    def close(self, reason):
        return self._stock.close(reason)

    def enqueue_request(self, request):
        return not is_unwanted(request) and self._stock.enqueue_request(request)

    def next_request(self):
        return tagged(self._stock.next_request())

    def has_pending_requests(self):
        return self._stock.has_pending_requests()


class DelegatingAndLending(Delegating):
    def request_done(self, request, failure):
        with Path("done.jsonl").open("a") as file:
            print(json.dumps(request.url), file=file)
        self._stock.request_done(request, failure)


def heard_of_each_request(cell):
    done = cell.read("done.jsonl")
    assert cell.site.url(path_of(LAST)) in done
    assert len(set(done)) == len(NUMBERS) - 1
    if "killed" not in cell.traits:
        assert len(done) == len(set(done))


class Own:
    def __init__(self):
        self._waiting = []
        self._seen = set()

    def enqueue_request(self, request):
        if is_unwanted(request) or (request.url in self._seen and not request.dont_filter):
            return False
        self._seen.add(request.url)
        self._waiting.append(request)
        return True

    def next_request(self):
        return tagged(self._waiting.pop(0)) if self._waiting else None

    def has_pending_requests(self):
        return bool(self._waiting)


ITEMS = items("scheduler", without=UNWANTED)

ROWS = [
    Row("scheduler_subclass", {"SCHEDULER": Subclass}, ITEMS),
    Row("scheduler_with_own_queue", {"SCHEDULER": WithOwnQueue}, ITEMS),
    Row("scheduler_delegating", {"SCHEDULER": Delegating}, ITEMS),
    Row(
        "scheduler_delegating_request_done",
        {"SCHEDULER": DelegatingAndLending},
        ITEMS,
        check=heard_of_each_request,
    ),
    Row(
        "scheduler_own",
        {"SCHEDULER": Own},
        ITEMS,
        refused={"jobdir": "SCHEDULER", "redis": "SCHEDULER"},
    ),
]
