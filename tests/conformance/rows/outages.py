"""The site goes down for longer than the retries last, just as a batch of pages is queued."""

import time
from contextlib import suppress
from pathlib import Path

from tests.conformance import pages
from tests.conformance.row import PageSpider, Row

EXTRA = range(100, 124)
DOWN_SECONDS = 0.4


class Down:
    def process_request(self, request):
        began = Path("down")  # A file, so that all processes agree.
        if "/extra/" in request.url:
            with suppress(FileExistsError):
                began.touch(exist_ok=False)
        if began.exists() and time.time() < began.stat().st_mtime + DOWN_SECONDS:
            raise ConnectionRefusedError


def parse(self, response):
    yield from PageSpider.parse(self, response)
    if response.url.endswith(pages.path_of(pages.LAST)):
        yield from response.follow_all([f"/extra/{number}" for number in EXTRA])


def was_paused(cell):
    assert "has stopped answering" in cell.result.stderr


ROWS = [
    Row(
        "outage",
        {"DOWNLOADER_MIDDLEWARES": {Down: 950}},
        pages.items() + [{"page": number, "tag": ""} for number in EXTRA],
        spider={"parse": parse},
        pages={f"/extra/{number}": f"<h1>{number}</h1>" for number in EXTRA},
        check=was_paused,
    )
]
