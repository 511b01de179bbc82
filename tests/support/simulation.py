"""Whole crawls on a fake clock, against a function in place of the network."""

import random

from twisted.internet.task import Clock, deferLater

from minicrawl.crawler import Crawler
from minicrawl.http import HtmlResponse
from tests.support.crawling import Crawl


def page(request, body="", status=200, headers=None):
    return HtmlResponse(request.url, status=status, headers=headers, body=body, encoding="utf-8")


class Simulation(Crawl):
    """``web(request)`` gives a response or raises; ``latency(request)`` says how long it takes."""

    def __init__(self, spidercls, settings=None, web=page, latency=lambda request: 0.1):
        random.seed(0)  # Delays and backoffs vary at random.
        self.clock = Clock()
        self.sent = []  # the time and the URL of each download
        self.in_flight = self.most_in_flight = 0
        self.outcome = []
        simulation = self

        class Handler:
            def download_request(self, request):
                simulation.sent.append((round(simulation.clock.seconds(), 6), request.url))
                simulation.in_flight += 1
                simulation.most_in_flight = max(simulation.most_in_flight, simulation.in_flight)
                request.meta["download_latency"] = seconds = latency(request)
                return deferLater(simulation.clock, seconds, self.answer, request)

            def answer(self, request):
                simulation.in_flight -= 1
                return web(request)

        settings = {"DOWNLOAD_HANDLERS": {"http": Handler}, **(settings or {})}
        super().__init__(Crawler(spidercls, settings, clock=self.clock))

    def start(self):
        self.crawler.crawl().addBoth(self.outcome.append)
        return self

    def run(self, until=3600):
        """Let time pass, to the end of the crawl or to the given second."""
        if not (self.crawler.crawling or self.outcome):
            self.start()
        while not self.outcome:
            due = min(call.getTime() for call in self.clock.getDelayedCalls())
            if due > until:
                self.clock.advance(until - self.clock.seconds())
                return self
            self.clock.advance(max(0, due - self.clock.seconds()))
        if self.outcome[0] is not None:
            self.outcome[0].raiseException()
        return self

    @property
    def urls(self):
        return [url for _, url in self.sent]

    def times(self, part=""):
        return [time for time, url in self.sent if part in url and "robots" not in url]
