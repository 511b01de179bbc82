"""The formats for analysts, and the file of rejects."""

from minicrawl.exceptions import DropItem
from tests.conformance.pages import NUMBERS, UNWANTED, items
from tests.conformance.row import Row
from tests.support.feeds import DATA_FORMATS

EARLY = 1  # Its reject is committed before the kill, and that of UNWANTED is not.


def expect_every_format(cell):
    names = [f"more.{kind}" for kind in DATA_FORMATS]
    if cell.redis_url:
        for name in names[:2]:
            result = cell.command("job", cell.redis_url, "--export", f"export-{name}")
            assert result.returncode == 0, result.stderr
            names.append(f"export-{name}")
    for name in names:
        assert sorted(int(row["page"]) for row in cell.read(name)) == NUMBERS, name


class Dropping:
    def process_item(self, item):
        if item["page"] in (EARLY, UNWANTED):
            raise DropItem(f"not {item['page']}")
        return item


class DroppingInWorkers(Dropping):
    run_in_workers = True


def expect_rejects(cell):
    found = [
        (each["reason"], each["kind"], each["url"], each["item"])
        for each in cell.read("rejects.jsonl")
    ]
    assert sorted(found, key=str) == [
        (f"not {n}", "dropped", cell.front.url(f"/page/{n}"), {"page": n, "tag": ""})
        for n in (EARLY, UNWANTED)
    ]


def rejects_row(name, pipeline):
    return Row(
        name,
        {"ITEM_PIPELINES": {pipeline: 1}},
        [item for item in items() if item["page"] not in (EARLY, UNWANTED)],
        options=lambda cell: ["--rejects=rejects.jsonl"],
        check=expect_rejects,
        needs_data=True,
    )


ROWS = [
    Row(
        "formats_for_analysts",
        {},
        options=lambda cell: [f"-omore.{kind}" for kind in DATA_FORMATS],
        check=expect_every_format,
        needs_data=True,
    ),
    rejects_row("rejects", Dropping),
    rejects_row("rejects_in_workers", DroppingInWorkers),
]
