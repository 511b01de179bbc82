import math
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest
from openpyxl import Workbook, load_workbook
from openpyxl.comments import Comment
from openpyxl.styles import PatternFill
from pytest_twisted import ensureDeferred

from minicrawl.exceptions import ConfigurationError
from minicrawl.extensions.feedexport.reading import read_feed
from tests.support.feeds import build, export, read_workbook

TEXTS = [
    *("=SUM(A1)", "{=1+1}", "+1", "-2", "@a", "007", "1e5", "TRUE", "#N/A", " a ", "'q"),
    *("http://127.0.0.1/", "<r><t>x</t></r>", "12345678901234567890", "2026-03-01", "a\nb"),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "teas.xlsx"


@ensureDeferred
async def test_text_stays_text_also_in_the_header_and_after_appending(path):
    for _ in range(2):
        await export(path, [{"=A2": text} for text in TEXTS])
    cells = [cell for [cell] in load_workbook(path).active]
    assert [cell.value for cell in cells] == ["=A2", *TEXTS, *TEXTS]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}
    assert cells[1].quotePrefix


@ensureDeferred
async def test_each_value_has_a_cell_that_holds_it_exactly(path):
    typed = [True, 10**15 - 1, 0.1 + 0.2, -1e300, datetime(2026, 3, 1, 1, 2, 3), time(1, 2, 3)]
    texts = {
        "1000000000000000": 10**15,
        "0.1234567890123456": Decimal("0.1234567890123456"),
        "inf": math.inf,
        "1899-12-31": date(1899, 12, 31),
        "2026-03-01T00:00:00+00:00": datetime(2026, 3, 1, tzinfo=UTC),
        "2026-03-01T00:00:00.000001": datetime(2026, 3, 1, microsecond=1),
        '["a", "é"]': ["a", "é"],
        '{"a": null}': {"a": math.nan},
    }
    values = [*typed, *texts.values(), Decimal("1.50"), date(2026, 3, 1)]
    for _ in range(2):
        await export(path, [dict(enumerate(values))])
    for row in load_workbook(path).active.iter_rows(min_row=2):
        assert [cell.value for cell in row] == [*typed, *texts, 1.5, datetime(2026, 3, 1)]
        assert [row[n].number_format for n in (1, -2, -1)] == ["0", "0.00", "yyyy-mm-dd"]


@ensureDeferred
async def test_characters_that_xml_lacks_come_back(path):
    items = [{"a": "nul \0, return \r\n, _x0041_, \uffff"}]
    await export(path, items)
    await export(path, [{"a": "half \ud83d"}])
    assert list(read_feed(path)) == [*items, {"a": "half \\ud83d"}]


@ensureDeferred
async def test_a_full_sheet_is_followed_by_another(path, caplog):
    options = {"item_export_kwargs": {"rows_per_sheet": 2}}
    await export(path, [{"n": n} for n in range(3)], **options)
    await export(path, [{"n": 3}, {"n": 4, "late": "x"}], **options)
    assert {sheet.title: list(sheet.values) for sheet in load_workbook(path)} == {
        "Items": [("n", "late"), (0, None), (1, None)],
        "Items 2": [("n", "late"), (2, None), (3, None)],
        "Items 3": [("n", "late"), (4, "x")],
    }
    assert "has 3 sheets" in caplog.text


@ensureDeferred
async def test_a_long_text_is_continued_in_another_sheet(path, caplog):
    items = [{"a": "x" * 32_767}, {"a": "🍵" * 16_384}, {"a": "=1 " * 30_000}]
    await export(path, items[:2])
    await export(path, items[2:])
    book = load_workbook(path)
    start, _, mark = book["Items"]["A4"].value.partition(" [")
    assert mark == "continued in the sheet Long texts, row 2]"
    assert start + "".join(cell.value for cell in book["Long texts"][2]) == items[2]["a"]
    assert book["Items"]["A2"].value == items[0]["a"]
    assert list(read_feed(path)) == items
    assert "32,767 characters" in caplog.text


def saved_by_a_user(path, change=None):
    book = Workbook()
    book.active.title = "Stock"
    for row in [["Unit Price", "Name"], [0.25, "Sencha"], [], [2, "Oolong"]]:
        book.active.append(row)
    book.active["A2"].number_format = "0%"
    book.create_sheet("Empty")
    if change:
        change(book.active)
    book.save(path)


@ensureDeferred
async def test_appending_to_a_users_workbook_keeps_its_names_and_number_formats(path):
    saved_by_a_user(path)
    await export(path, [{"name": "Matcha", "unit_price": 3, "late": "x"}])
    sheet = load_workbook(path)["Stock"]
    assert list(sheet.values) == [
        ("Unit Price", "Name", "late"),
        (0.25, "Sencha", None),
        (2, "Oolong", None),
        (3, "Matcha", "x"),
    ]
    assert sheet["A2"].number_format == "0%"


def test_the_table_is_read_from_among_notes_but_not_from_among_tables(path):
    saved_by_a_user(path, lambda sheet: sheet.parent.create_sheet("Notes", 0).append(["mine"]))
    assert [row["Name"] for row in read_feed(path)] == ["Sencha", "Oolong"]
    saved_by_a_user(path, lambda sheet: sheet.parent.create_sheet("Pots").append(["a", "b"]))
    with pytest.raises(ConfigurationError, match="'Stock' and 'Pots'"):
        list(read_feed(path))


def add_title(sheet):
    sheet.insert_rows(1)
    sheet["A1"] = "Our teas"


CHANGES = {
    "a formula": lambda sheet: sheet.append(["=SUM(A2:A4)"]),
    "further sheet 'Notes'": lambda sheet: sheet.parent.create_sheet("Notes").append(["mine"]),
    "comments": lambda sheet: setattr(sheet["A2"], "comment", Comment("check", "")),
    "colour in the cell B2": lambda sheet: setattr(sheet["B2"], "fill", PatternFill("solid")),
    "merged cells": lambda sheet: sheet.merge_cells("A4:B4"),
    "hyperlink": lambda sheet: setattr(sheet["B2"], "hyperlink", "http://127.0.0.1/"),
    "C2 is in a column without a name": lambda sheet: sheet.cell(2, 3, "note"),
    "repeats a name": lambda sheet: sheet.cell(1, 3, "Name"),
    "title above": add_title,
}


@pytest.mark.parametrize("cause", CHANGES)
@ensureDeferred
async def test_a_workbook_with_more_than_a_table_is_refused_untouched(path, cause):
    saved_by_a_user(path, CHANGES[cause])
    before = path.read_bytes()
    with pytest.raises(ConfigurationError, match=f"cannot be appended to: .*{cause}"):
        await export(path, [{"name": "Matcha"}])
    assert path.read_bytes() == before


@ensureDeferred
async def test_work_that_is_saved_during_the_crawl_is_not_lost(path, caplog):
    feeds = build({path: {}})
    feeds.open_spider()
    feeds.write({"name": "Matcha"})
    saved_by_a_user(path, CHANGES["a formula"])
    await feeds.close_spider()
    assert read_workbook(path)[-1]["Unit Price"] == "=SUM(A2:A4)"
    assert path.with_suffix(".xlsx.part").read_text() == '{"name": "Matcha"}\n'
    assert "The items are kept in" in caplog.text
