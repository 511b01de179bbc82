"""Crawls that write an archive, that replay one, and that start from a list."""

import asyncio
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

from minicrawl import Request
from tests.conformance import pages
from tests.conformance.cell import SPIDER
from tests.conformance.row import Row

ARCHIVE = "night.warc.gz"
LIST = "list.csv"


def replays_alike(cell):
    """Also the pages from before a kill."""
    from tests.support.archives import records_of

    archived = {each.url for each in records_of(cell.folder / ARCHIVE, "response")}
    assert archived == set(map(cell.site.url, cell.site.targets))
    visits = len(cell.site.visits)
    origin = f"-aorigin={cell.site.origin}"
    result = cell.command("runspider", SPIDER, origin, "--replay", ARCHIVE, "-Oreplayed.jsonl")
    assert result.returncode == 0, result.stderr
    assert "cut off" not in result.stderr
    assert sorted(cell.read("replayed.jsonl"), key=lambda item: item["page"]) == pages.items()
    assert len(cell.site.visits) == visits


@contextmanager
def with_an_archive(site, folder):
    from tests.support.archives import write_archive

    targets = {pages.path_of(number): number for number in pages.NUMBERS}
    targets[pages.path_of(f"{pages.REPEATED}?print")] = pages.REPEATED
    answers = [(site.url(t), 200, {}, pages.render(n, "archived")) for t, n in targets.items()]
    write_archive(folder / ARCHIVE, answers)
    yield site


class TellsTheSite:
    """The site times the kills, and a replay sends it nothing."""

    async def process_request(self, request):
        opener = build_opener(ProxyHandler({}))
        await asyncio.to_thread(lambda: opener.open(request.url, timeout=15).close())


def sent_nothing_itself(cell):
    assert all("urllib" in visit.headers["User-Agent"] for visit in cell.site.visits)


@contextmanager
def with_a_list(site, folder):
    rows = [f"{site.url(pages.path_of(0))};listed", "sold out;never"]
    (folder / LIST).write_text("\n".join(["Pages to read", "", "URL;Tag", *rows]), "utf-16")
    yield site


def parse_with_the_tag(spider, response):
    meta = {"tag": response.meta["tag"]}
    yield {**spider.item_of(response), **meta}
    # A listed address is not filtered, and so would come again.
    yield from response.follow_all(css=f'a:not([href="{pages.path_of(0)}"])', meta=meta)


def start_by_hand(spider):
    for url in spider.start_urls:
        yield Request(url)


def named_the_bad_row(cell):
    assert cell.result.stderr.count(f"row 5 of {LIST}: 'sold out' is no address") == 1


def list_row(name, **members):
    return Row(
        name,
        {},
        pages.items("listed"),
        spider={"parse": parse_with_the_tag, **members},
        front=with_a_list,
        options=lambda cell: ["--urls", LIST],
        check=named_the_bad_row,
        needs_data=True,
    )


ROWS = [
    Row(
        "archive",
        {},
        options=lambda cell: ["--archive", ARCHIVE],
        check=replays_alike,
        needs_data=True,
    ),
    Row(
        "replay",
        {"DOWNLOADER_MIDDLEWARES": {TellsTheSite: 1}},
        pages.items("archived"),
        front=with_an_archive,
        options=lambda cell: ["--replay", ARCHIVE],
        check=sent_nothing_itself,
        needs_data=True,
    ),
    list_row("url_list"),
    list_row("url_list_as_start_urls", start_requests=start_by_hand),
]
