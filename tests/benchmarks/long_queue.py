"""The memory and the time per request of a job, as its queue grows. Nothing is downloaded.

python tests/benchmarks/long_queue.py [--requests 2000000] [-s JOB_STORE_URL=redis://...]
"""

import argparse
import resource
import tempfile
import time

import minicrawl
from minicrawl.crawler import CrawlerProcess
from minicrawl.http import HtmlResponse

LINKS = 20


class Answer:
    def process_request(self, request):
        return HtmlResponse(request.url)


class Fan(minicrawl.Spider):
    name = "fan"
    start_urls = ["http://shop.test/"]
    made = 0
    lap = time.perf_counter()

    def parse(self, response):
        for _ in range(LINKS if self.made < self.requests else 0):
            self.made += 1
            yield minicrawl.Request(f"http://shop.test/product/{self.made}", meta={"n": self.made})
            if self.made % (self.requests // 10) == 0:
                self.report()

    def report(self):
        began, self.lap = self.lap, time.perf_counter()
        queued = len(self.crawler.engine.scheduler)
        microseconds = (self.lap - began) / (self.requests // 10) * 1e6
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{queued:>10,} queued {microseconds:6.1f} µs per request {megabytes:5.0f} MB")
        if self.made == self.requests:
            self.crawler.engine.close_spider()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--requests", type=int, default=2_200_000)
    parser.add_argument("-s", dest="settings", action="append", default=[])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        store = dict(each.split("=", 1) for each in options.settings) or {"JOBDIR": folder}
        settings = {**store, "DOWNLOADER_MIDDLEWARES": {Answer: 1}, "LOG_LEVEL": "ERROR"}
        process = CrawlerProcess(settings)
        process.crawl(Fan, requests=options.requests)
        process.start()


if __name__ == "__main__":
    main()
