import json

import pytest

from tests.support.projects import ScrapyProject
from tests.support.site import redirect

SPIDERS = """
    import scrapy
    from scrapy.linkextractors import LinkExtractor
    from scrapy.spiders import CrawlSpider, Rule

    class Shout:
        def process_item(self, item):
            return {**item, "loud": True}

    class Chain(scrapy.Spider):
        name = "chain"
        allowed_domains = ["127.0.0.1"]
        custom_settings = {"ITEM_PIPELINES": {Shout: 1}, "FEEDS": {"real.jl": {"format": "jl"}}}

        def start_requests(self):
            raise AssertionError("The spider's own start was read.")

        def parse(self, response):
            yield {"page": response.url[-1]}
            yield from response.follow_all(css="a")

        async def echo(self, response, **kwargs):
            yield {**kwargs, "meta": response.meta["m"], "argument": self.a}
            yield response.follow("/2")

    class Ruled(CrawlSpider):
        name = "ruled"
        rules = [Rule(LinkExtractor(allow="/2"), "second", cb_kwargs={"rule": 1})]

        def second(self, response, rule):
            yield {"rule": rule}
"""


@pytest.fixture
def parse(site, tmp_path):
    site["/"] = redirect("/1")
    for number in range(1, 4):
        site[f"/{number}"] = f"<a href=/{number + 1}>next</a>"
    project = ScrapyProject(tmp_path)
    project["spiders/all.py"] = SPIDERS
    return lambda path, *words: project.run("parse", site.url(path), *words)


def test_levels(parse, site, tmp_path):
    assert parse("/", "-d", 2).stdout.splitlines() == [
        *("# Items of levels 1 to 2: 2", "{'page': '1'}", "{'page': '2'}"),
        *("# Requests of level 2: 1", f"<GET {site.url('/3')}>"),
    ]
    assert site.targets == ["/", "/1", "/2"]
    assert not (tmp_path / "real.jl").exists()


def test_each_level_apart_with_pipelines_and_a_feed(parse, tmp_path):
    result = parse("/2", "-d", 9, "-v", "--nolinks", "--pipelines", "-o", "out.json")
    assert result.stdout.splitlines() == [
        *("# Items of level 1: 1", "{'loud': True, 'page': '2'}"),
        *("# Items of level 2: 1", "{'loud': True, 'page': '3'}"),
    ]
    assert len(json.loads((tmp_path / "out.json").read_bytes())) == 2


def test_an_async_callback_with_arguments(parse, site):
    words = ("-c", "echo", "-m", '{"m": 1}', "--cbkwargs", '{"k": 2}', "-a", "a=3", "-o", "-")
    assert json.loads(parse("/1", *words).stdout) == {"k": 2, "meta": 1, "argument": "3"}
    assert site.targets == ["/1"]


def test_rules(parse, site):
    assert "{'rule': 1}" in parse("/2", "--spider", "ruled", "-r").stdout
    links = parse("/1", "--spider", "ruled", "--noitems").stdout
    assert links == f"# Requests of level 1: 1\n<GET {site.url('/2')}>\n"


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["/4"], 1, "HTTP status 404"),
        (["/1", "-c", "echo"], 1, "KeyError"),
        (["/1", "-c", "ehco"], 2, "Did you mean 'echo'?"),
        (["/1", "-r"], 2, "No rule of chain matches"),
        (["/1", "-m", "[]"], 2, "--meta takes a JSON object"),
    ],
)
def test_what_goes_wrong(parse, words, status, message):
    result = parse(*words)
    assert result.returncode == status
    assert message in result.stderr
