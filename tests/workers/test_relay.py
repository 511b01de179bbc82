"""An extension in the parent hears what happens in the workers."""

import json
from textwrap import dedent, indent

from tests.support.site import Reply

FOLLOW = """
custom_settings = {"EXTENSIONS": {Listening: 0}}

def parse(self, response):
    yield {"url": response.url}
    yield from response.follow_all(css="a")
"""


def listening(body, **receivers):
    """An extension that prints its list `heard` at the end."""
    connections = "; ".join(f"connect(self.{name}, {each})" for name, each in receivers.items())
    head = f"""
        import json
        from minicrawl.exceptions import IgnoreRequest, StopDownload

        class Listening:
            @classmethod
            def from_crawler(cls, crawler):
                self = cls()
                self.heard = []
                connect = crawler.signals.connect
                connect(lambda: print(json.dumps(self.heard)), signals.spider_closed)
                {connections}
                return self
    """
    return dedent(head) + indent(dedent(body), "    ")


def test_a_request_is_one_object_from_the_scheduler_to_its_item(run):
    extension = listening(
        """
        def scheduled(self, request):
            request.number = id(request)

        def scraped(self, response):
            is_same = response.request.number == id(response.request)
            links = len(response.css("a"))
            self.heard.append([is_same, "download_latency" in response.meta, links])
        """,
        scheduled="signals.request_scheduled",
        scraped="signals.item_scraped",
    )
    heard = json.loads(run(FOLLOW, before=extension).stdout)
    assert sorted(heard) == [*[[True, True, 2]] * 40, [True, True, 40]]


def test_it_hears_of_every_link_and_can_refuse_one(run, site):
    extension = listening(
        """
        def scheduled(self, request):
            self.heard.append(request.url)
            if request.url.endswith("?7"):
                raise IgnoreRequest
        """,
        scheduled="signals.request_scheduled",
    )
    result = run(FOLLOW, before=extension)
    assert len(json.loads(result.stdout)) == 1 + 40 + 2 * 39
    assert len(result.items) == 40
    assert "/page?7" not in site.targets


def test_errors_arrive_even_if_they_cannot_be_copied(run):
    extension = listening(
        """
        def failed(self, failure, response):
            self.heard.append([failure.type.__name__, failure.getErrorMessage(), response.status])

        class Odd(Exception):
            def __init__(self, first, second):
                super().__init__(first + second)
        """,
        failed="signals.spider_error",
    )
    result = run(
        """
        custom_settings = {"EXTENSIONS": {Listening: 0}}

        def parse(self, response):
            yield response.follow("/page", self.odd)
            raise ValueError("plain")

        def odd(self, response):
            raise Listening.Odd("o", "dd")
        """,
        before=extension,
    )
    assert sorted(json.loads(result.stdout)) == [
        ["DescribedError", "Odd: odd", 200],
        ["ValueError", "plain", 200],
    ]


def test_the_spider_hears_a_signal_once_though_it_is_carried(run):
    extension = listening(
        "def received(self):\n    self.heard.append(1)", received="signals.response_received"
    )
    counting = dedent("""
        @classmethod
        def from_crawler(cls, crawler):
            crawler.signals.connect(
                lambda: crawler.stats.inc_value("mine"), signals.response_received
            )
            return super().from_crawler(crawler)
    """)
    result = run(FOLLOW + counting, "-sSTATS_DUMP=1", before=extension)
    assert len(json.loads(result.stdout)) == 41
    assert "'mine': 41" in result.stderr


def test_an_extension_that_stops_downloads_still_can(run, site):
    site["/"] = Reply("x" * 1_000_000)
    extension = listening(
        "def arriving(self):\n    raise StopDownload(fail=False)",
        arriving="signals.headers_received",
    )
    body = FOLLOW.replace('{"url": response.url}', '{"size": len(response.body)}')
    result = run(body, before=extension)
    assert result.items == [{"size": 0}]
    assert "so each worker has its own" in result.stderr
