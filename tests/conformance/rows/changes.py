"""The row's items are the first night's. Its check crawls a second night, in the same mode."""

import shutil

from tests.conformance import pages
from tests.conformance.row import Row
from tests.support.site import Reply

UNCHANGED_LIST = 3  # The only way to the later pages.


def with_validator(visit):
    if visit.headers.get("If-None-Match") == '"v1"':
        return Reply(status=304)
    return Reply(pages.render(UNCHANGED_LIST, ""), headers={"ETag": '"v1"'})


def crawl_again(cell, changed_pages):
    cell.site.pages.update({pages.path_of(n): page for n, page in changed_pages.items()})
    cell.site.visits.clear()
    shutil.rmtree(cell.folder / "job", ignore_errors=True)
    if "killed" in cell.traits:
        cell.crawl_until_killed()
    cell.crawl()
    assert cell.result.returncode == 0, cell.result.stderr
    visits = [each for each in cell.site.visits if each.target == pages.path_of(UNCHANGED_LIST)]
    assert {visit.headers["If-None-Match"] for visit in visits} == {'"v1"'}
    return sorted((item["page"], item["tag"], item["_change"]) for item in cell.read("items.jsonl"))


def gives_the_changes(cell):
    """Some come before the kill, and some after."""
    site = {
        1: pages.render(1, "sale") + '<a href="/page/12">',
        6: Reply(status=404),
        10: pages.render(10, "sale"),
        12: pages.render(12, ""),
    }
    assert crawl_again(cell, site) == [
        (1, "sale", "changed"),
        (6, "", "gone"),
        (10, "sale", "changed"),
        (12, "", "new"),
    ]


def keeps_what_a_failure_hides(cell):
    """The failure comes before the kill, and the run that finishes must know of it."""
    site = {1: Reply(status=500), 6: Reply(status=404), 10: pages.render(13, "")}
    assert crawl_again(cell, site) == [(6, "", "gone"), (13, "", "new")]
    assert "2 absent items" in cell.result.stderr


def changes_row(name, check):
    return Row(
        name,
        {
            "SINCE_DIR": "history",
            "SINCE_KEY": "page",
            "EXPECT_MIN_ITEMS": pages.LAST,
            "RETRY_ENABLED": False,
        },
        [item | {"_change": "new"} for item in pages.items(repeat=False)],
        refused={"redis": "--export"},
        pages={pages.path_of(UNCHANGED_LIST): with_validator},
        needs_data=True,
        check=check,
    )


ROWS = [
    changes_row("changes", gives_the_changes),
    changes_row("changes_in_doubt", keeps_what_a_failure_hides),
]
