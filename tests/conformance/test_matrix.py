"""Each cell gives its row's items, or is refused at the start if the row says so."""

import json
from contextlib import nullcontext

import pytest

from tests.conformance import pages
from tests.conformance.cell import Cell
from tests.conformance.modes import MODES
from tests.conformance.rows import BY_NAME


@pytest.fixture
def cell(request, row, mode, launcher, site, tmp_path):
    traits = MODES[mode]
    redis_url = request.getfixturevalue("redis_server").url if "redis" in traits else None
    cell = Cell(BY_NAME[row], traits, launcher, site, tmp_path, redis_url, request.getfixturevalue)
    with cell.row.front(site, tmp_path) if cell.row.front else nullcontext(site) as cell.front:
        yield cell


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "row", [name for name, row in BY_NAME.items() if not (row.needs_browser or row.needs_data)]
)
def test_cell(cell):
    expect_conformance(cell)


def expect_conformance(cell):
    reasons = [word for trait, word in cell.row.refused.items() if trait in cell.traits]
    if reasons:
        expect_refusal(cell, reasons)
    else:
        expect_items(cell)


def expect_refusal(cell, reasons):
    cell.crawl()
    assert cell.result.returncode == 2, cell.result.stderr
    assert any(reason in cell.result.stderr for reason in reasons), cell.result.stderr
    assert "Traceback" not in cell.result.stderr
    assert cell.site.targets == []


def expect_items(cell):
    row = cell.row
    if "killed" in cell.traits:
        cell.crawl_until_killed()
    cell.crawl()
    assert cell.result.returncode == row.status, cell.result.stderr
    assert in_order(cell.read(row.feed)) == in_order(row.items), cell.result.stderr
    assert cell.site.targets.count(pages.path_of(0)) == 1, "the crawl began anew"
    if "redis" in cell.traits:
        expect_export(cell)
    if "record" in cell.traits:
        expect_record(cell)
    if row.check is not None:
        row.check(cell)


def expect_export(cell):
    result = cell.command("job", cell.redis_url, "--export", "export.jsonl")
    has_broken_a_check = cell.row.status == 3
    assert result.returncode == (1 if has_broken_a_check else 0), result.stderr
    expected = cell.row.items if cell.row.exported is None else cell.row.exported
    assert in_order(cell.read("export.jsonl")) == in_order(expected)


def expect_record(cell):
    """The way to the last page begins before the kill, if there was one."""
    result = cell.command("why", cell.front.url(pages.path_of(pages.LAST)), "record.db", "--all")
    assert "Fetched with status 200" in result.stdout, result.stdout + result.stderr
    assert cell.front.url(pages.path_of(0)) in result.stdout


def in_order(items):
    return sorted(json.dumps(item, sort_keys=True) for item in items)
