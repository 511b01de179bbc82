"""Requests that wait for a time. Each item says whether its page was sent too early."""

import time
from datetime import UTC, datetime

from tests.conformance.pages import AFTER_COMMIT, FATAL, UNWANTED, is_unwanted, items, path_of
from tests.conformance.row import Row

WAIT_SECONDS = 0.15


def parse(self, response):
    until = response.meta.get("until", 0)
    sent_at = time.time() - response.meta["download_latency"]
    yield {**self.item_of(response), "tag": "early" if sent_at < until else ""}
    for request in response.follow_all(css="a"):
        until = time.time() + WAIT_SECONDS
        if is_unwanted(request):
            request.meta["not_before"] = "tomorrow"
        elif request.url.endswith(path_of(AFTER_COMMIT)):
            request.meta.update(until=until, not_before=datetime.fromtimestamp(until, UTC))
        elif request.url.endswith(path_of(FATAL)):
            request.meta.update(until=until, not_before=until)
        elif request.url.endswith(path_of(2)):
            request.meta.update(until=until, not_before=until)
            request.errback = lambda failure: None  # which pins it
        yield request


ROWS = [
    Row(
        "not_before",
        {"TOLERATED_ERRORS": 1},
        items(without=UNWANTED),
        spider={"parse": parse},
    ),
]
