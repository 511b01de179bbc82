"""Crawl an endless, faulty site for a long time, and show memory and sockets. Linux only.

    python -m tests.benchmarks.soak [MINUTES]

No URL comes twice and none is remembered, so any growth after the caches have filled is a leak.
"""

import sys
import time
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support import cli
from tests.support.site import Reply, Site, redirect

SPIDER = """
import minicrawl

class Endless(minicrawl.Spider):
    name = "endless"
    custom_settings = {"CONCURRENT_REQUESTS": 8}  # One host fills it, so the queue stays short.

    async def start(self):
        for number in range(10**9):
            yield minicrawl.Request(f"{self.origin}/page?{number}", dont_filter=True)

    def parse(self, response):
        yield {"links": [link.url for link in response.follow_all(css="a")][:2]}
        if response.url.endswith("77"):
            raise ValueError("on purpose")
"""


def page(visit, serial=count()):  # noqa: B008
    time.sleep(0.05)
    number = next(serial)
    if number % 23 == 0:
        return redirect(f"/page?moved{number}")
    if number % 29 == 0:
        return Reply(status=500 if number % 2 else 404)
    if number % 31 == 0:
        raise ConnectionError("The server hangs up without a reply.")
    headers = {
        "Set-Cookie": f"visit={number}",
        "Connection": "keep-alive" if number % 7 else "close",
    }
    return Reply("".join(f'<a href="/{number}/{n}">' for n in range(20)), headers=headers)


def main(minutes=30):
    with Site() as site, TemporaryDirectory() as folder:
        site["/page"] = page
        spider = cli.write(Path(folder, "endless.py"), SPIDER)
        words = ["-a", f"origin={site.origin}", "-o", "items.jsonl", "--logfile", "log"]
        with cli.start("runspider", spider, *words, cwd=folder) as process:
            own, requests = Path(f"/proc/{process.pid}"), 0
            for minute in range(1, int(minutes) + 1):
                time.sleep(60)
                requests += len(site.visits)
                site.visits.clear()
                kilobytes = int((own / "status").read_text().split("RssAnon:")[1].split()[0])
                files = len(list((own / "fd").iterdir()))
                figures = f"{requests:9,} requests {kilobytes / 1024:6.1f} MB {files:3} open files"
                print(f"{minute:3} min {figures}", flush=True)
            process.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
