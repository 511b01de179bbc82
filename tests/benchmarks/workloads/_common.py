"""A workload is a file with a class `Workload`: a spider that also describes its site."""

import os
import re
import time
from importlib import import_module
from pathlib import Path
from random import Random

framework = import_module(os.environ.get("BENCHMARK_FRAMEWORK", "minicrawl"))

WORDS = ["alder", "birch", "cedar", "élan", "fern", "gorse", "hazel", "ivy", "juniper", "larch"]


class Base(framework.Spider):
    size = 0  # What --scale multiplies.
    scheme = "http"
    gzip = False
    cookies = False  # If so, the start page sets one, and every other page demands it.
    stretch = 1  # How many times over each page holds its body.
    variety = None  # How many different real pages to serve, if not all.
    latency = 0  # Seconds before each reply.
    custom_settings = {
        "CONCURRENT_REQUESTS": 32,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 32,
        "DOWNLOAD_DELAY": 0,
        "ROBOTSTXT_OBEY": False,
    }

    def __init__(self, size, port=0, **kwargs):
        super().__init__(**kwargs)
        self.size = int(size)
        self.start_urls = [f"{self.scheme}://{host}:{port}/" for host in self.hosts()]

    def hosts(self):
        """The loopback addresses. Each serves the same pages."""
        return ["127.0.0.1"]

    def site(self):
        """Yield (target, content) for each page: a string is HTML, anything else JSON."""
        raise NotImplementedError

    def expected_items(self):
        return self.size

    def stretched(self, html):
        """The page as it is served."""
        start = re.search("<body[^>]*>", html).end()
        end = html.rindex("</body>")
        return html[:start] + html[start:end] * self.stretch + html[end:]


class Stopwatch:
    """An extension that writes to the file `cpu` the CPU seconds for which the spider was open."""

    @classmethod
    def from_crawler(cls, crawler):
        stopwatch = cls()
        signals = framework_module("signals")
        crawler.signals.connect(stopwatch.start, signals.spider_opened)
        crawler.signals.connect(stopwatch.stop, signals.spider_closed)
        return stopwatch

    def start(self):
        self.began = time.process_time()

    def stop(self):
        Path("cpu").write_text(str(time.process_time() - self.began))


def framework_module(name):
    return import_module(f"{framework.__name__}.{name}")


def prose(seed, words):
    return " ".join(Random(seed).choices(WORDS, k=words))


def links(targets, kind):
    return "".join(f'<li><a class="{kind}" href="{to}">{kind}</a></li>' for to in targets)


def page(title, *parts):
    return f"<!doctype html><title>{title}</title><body><h1>{title}</h1>{''.join(parts)}</body>"
