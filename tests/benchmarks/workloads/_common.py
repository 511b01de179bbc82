"""A workload is a file with a class `Workload`: a spider that also describes its site."""

import os
from importlib import import_module
from random import Random

framework = import_module(os.environ.get("BENCHMARK_FRAMEWORK", "minicrawl"))

WORDS = ["alder", "birch", "cedar", "élan", "fern", "gorse", "hazel", "ivy", "juniper", "larch"]


class Base(framework.Spider):
    size = 0  # What --scale multiplies.
    scheme = "http"
    gzip = False
    cookies = False  # If so, the start page sets one, and every other page demands it.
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


def prose(seed, words):
    return " ".join(Random(seed).choices(WORDS, k=words))


def links(targets, kind):
    return "".join(f'<li><a class="{kind}" href="{to}">{kind}</a></li>' for to in targets)


def page(title, *parts):
    return f"<!doctype html><title>{title}</title><body><h1>{title}</h1>{''.join(parts)}</body>"
