"""Runs made-up callbacks on made-up pages, scanned and not, and compares both with parsel."""

import random
from collections import Counter
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import parsel

from minicrawl import Request
from minicrawl._selecting import lessons
from minicrawl.downloadermiddlewares.htmlparser import HtmlParserMiddleware
from minicrawl.http import HtmlResponse
from minicrawl.linkextractors import LinkExtractor
from tests.support.hostile import css_for, page_parts, query_for, xpath_for

URL = "http://a.test/"
ENCODINGS = ["utf-8"] * 8 + ["utf-8-sig", "utf-16", "cp1252", "shift_jis", "gb18030", "iso2022_jp"]
PAGES_PER_CALLBACK = 50


class Scanner:
    """Gives responses as a crawl with the default settings hands them to one callback."""

    def __init__(self):
        self.stats = Counter()
        stats = SimpleNamespace(inc_value=lambda key: self.stats.update([key]))
        crawler = SimpleNamespace(settings={"HTML_PARSER": "auto"}, stats=stats)
        self._middleware = HtmlParserMiddleware.from_crawler(crawler)

    def response(self, body, encoding="utf-8"):
        response = HtmlResponse(URL, body=body, encoding=encoding, request=Request(URL))
        return self._middleware.process_response(response.request, response)


@contextmanager
def no_net():
    """No page is checked and no callback given up, so only the guards keep the answers right."""
    with patch.multiple(
        lessons, FIRST_CHECKS=0, CHECK_ONE_IN=10**9, FIRST_CREDIT=10**9, MAX_CREDIT=10**9
    ):
        yield


def read(selector, method, query, gives_elements):
    try:
        found = getattr(selector, method)(query)
    except Exception as error:
        return type(error)
    if gives_elements:
        return [attributes_of(each) for each in found]
    return found.get(), found.getall(), [each.get() for each in found[:1]]


def attributes_of(selector):
    # parsel's `attrib` fails on a name with a control character.
    return selector.root.items() if type(selector) is Oracle else list(selector.attrib.items())


def values_step(chance):
    gives_elements = chance.random() < 0.2
    method, query = query_for(chance, gives_elements)
    return (method, query), lambda page: read(page, method, query, gives_elements)


def rows_step(chance):
    method, query = query_for(chance, gives_elements=True)
    name, inner = values_step(chance)

    def step(page):
        try:
            rows = getattr(page, method)(query)
        except Exception as error:
            return type(error)
        return list(map(inner, rows))

    return (method, query, name), step


def links_step(chance):
    options = chance.choice(
        [
            {},
            {"unique": False},
            {"tags": "img", "attrs": "src"},
            {"restrict_css": css_for(chance, gives_elements=True)},
            {"restrict_css": [".k", "p"], "restrict_text": "k"},
            {"tags": ["a", "h1", "x-card"], "attrs": "data_k", "deny_tags": "a"},
            {"tags": ["div", "body"], "attrs": "rel", "restrict_css": chance.choice(["div", ".k"])},
            {"restrict_xpaths": xpath_for(chance, gives_elements=True)},
        ]
    )
    css = chance.choice(["a", "p a.k", ".k", "a::attr(href)"])
    try:
        extractor = LinkExtractor(**options)
    except Exception:
        return values_step(chance)

    def step(page):
        if isinstance(page, parsel.Selector):
            page = page.plain_response
        followed = [request.url for request in page.follow_all(css=css)]
        return extractor.extract_links(page), followed

    return (options, css), step


class Oracle(parsel.Selector):
    """parsel alone, on the tree of a response that no crawl has touched."""

    @classmethod
    def of(cls, body, encoding):
        response = HtmlResponse(URL, body=body, encoding=encoding)
        oracle = cls(root=response.selector.root, type="html")
        oracle.plain_response = response
        return oracle


def made_up_callback(chance, can_scan):
    """Steps by their names. With ``can_scan``, only those that a scan answers on a sound page."""
    steps = {}
    while len(steps) < 6:
        name, step = chance.choice([values_step] * 5 + [rows_step] * 4 + [links_step])(chance)
        if not can_scan or _is_scanned(step):
            steps[repr(name)] = step
    return steps


def _is_scanned(step):
    scanner = Scanner()
    for _ in range(3):
        scanner.stats.clear()
        step(scanner.response(b"<p class='k m' id=k>k</p>"))
    return set(scanner.stats) == {"scan/pages"}


def made_up_page(chance):
    encoding = chance.choice(ENCODINGS)
    body = "".join(page_parts(chance)).encode(encoding, "xmlcharrefreplace")
    if chance.random() < 0.1:
        cut = chance.randrange(len(body) + 1)
        body = body[:cut] + chance.choice([b"", b"\xff" + body[cut:], body[cut + 1 :]])
    return body, encoding.removesuffix("-sig")


def differences(seed, totals, pages=None):
    """Yields a step's name, a page and its encoding for each wrong answer of one callback."""
    chance = random.Random(seed)
    with no_net():
        steps = made_up_callback(chance, can_scan=seed % 8 != 0)
        scanner = Scanner()
        for body, encoding in pages or (made_up_page(chance) for _ in range(PAGES_PER_CALLBACK)):
            oracle = Oracle.of(body, encoding)
            scanner.stats.clear()
            responses = [
                scanner.response(body, encoding),
                HtmlResponse(URL, body=body, encoding=encoding),
            ]
            if responses[0].selector.type != "html":
                continue
            for name, step in steps.items():
                expected = step(oracle)
                if any(step(response) != expected for response in responses):
                    yield name, body, encoding
            totals.update(["pages", *scanner.stats])
            totals["without a tree"] += set(scanner.stats) == {"scan/pages"}
