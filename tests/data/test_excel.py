import math
import re
from datetime import UTC, date, datetime, time
from decimal import Decimal
from zipfile import ZipFile

import pytest
from openpyxl import Workbook, load_workbook
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.chart import BarChart
from openpyxl.comments import Comment
from openpyxl.styles import Alignment, Border, Color, Font, PatternFill, Side
from openpyxl.workbook.defined_name import DefinedName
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
        (None, None, None),
        (2, "Oolong", None),
        (3, "Matcha", "x"),
    ]
    assert sheet["A2"].number_format == "0%"


def decorate(sheet):
    sheet["B1"].fill = PatternFill("solid", Color(theme=1, tint=0.5))
    sheet["A2"].font = Font(
        "Arial", 9, italic=True, strike=True, underline="double", color="FF0000"
    )
    sheet["B2"].alignment = Alignment("right", "top", wrap_text=True)
    sheet["B2"].border = Border(bottom=Side("dashed", "0000FF"))
    sheet["B4"].number_format = "@"
    sheet.column_dimensions["A"].hidden = True
    sheet.column_dimensions["B"].width = 40
    sheet.auto_filter.ref = "A1:B4"


@ensureDeferred
async def test_it_keeps_its_looks_night_after_night(path):
    saved_by_a_user(path, decorate)
    for _ in range(3):
        await export(path, [{"name": "Matcha", "late": "x"}])
    sheet = load_workbook(path)["Stock"]
    font, cell = sheet["A2"].font, sheet["B2"]
    assert (font.name, font.sz, font.color.rgb, font.u) == ("Arial", 9, "FFFF0000", "double")
    assert (font.i, font.strike, font.b) == (True, True, False)
    assert [each.fill.fgColor.rgb for each in sheet[1]] == ["00000000", "FF808080", "FF808080"]
    assert cell.alignment == Alignment("right", "top", wrap_text=True)
    assert cell.border.bottom == Side("dashed", "FF0000FF")
    assert sheet["B4"].number_format == "@"
    assert (sheet.column_dimensions["A"].hidden, sheet.column_dimensions["B"].width) == (True, 40)
    assert sheet.auto_filter.ref == "A1:C1048576"


@ensureDeferred
async def test_old_dates_keep_their_numbers_and_the_readers_own_notation(path):
    def add_dates(sheet):
        for row, (days, number_format) in enumerate([(46082, "mm-dd-yy"), (1.5, "h:mm")], 2):
            sheet.cell(row, 1, days).number_format = number_format

    saved_by_a_user(path, add_dates)
    await export(path, [{"name": "Matcha"}])
    with ZipFile(path) as archive:
        assert b'<xf numFmtId="14"' in archive.read("xl/styles.xml")
        cells = archive.read("xl/worksheets/sheet1.xml")
    assert re.findall(rb"<v>(.*?)</v>", cells) == [b"46082", b"1.5", b"2"]


@ensureDeferred
async def test_rows_stay_on_their_sheets(path):
    saved_by_a_user(
        path, lambda sheet: setattr(sheet.parent.copy_worksheet(sheet), "title", "Stock 2")
    )
    await export(path, [{"name": "Matcha"}])
    assert {sheet.title: sheet.max_row for sheet in load_workbook(path)} == {
        "Stock": 4,
        "Stock 2": 5,
    }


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
    "gradient in the cell B1": lambda sheet: setattr(sheet["B1"], "fill", PatternFill("darkUp")),
    "a (chart|drawing)": lambda sheet: sheet.add_chart(BarChart()),
    "error value": lambda sheet: sheet.append(["#N/A"]),
    "several fonts": lambda sheet: sheet.append([CellRichText("a", TextBlock(InlineFont(), "b"))]),
    "hidden or filtered": lambda sheet: setattr(sheet.row_dimensions[2], "hidden", True),
    "grouped": lambda sheet: sheet.column_dimensions.group("A", "B"),
    "named range": lambda sheet: sheet.defined_names.add(DefinedName("x", attr_text="Stock!$A$2")),
    "protection": lambda sheet: sheet.protection.enable(),
    "1904": lambda sheet: setattr(sheet.parent, "epoch", datetime(1904, 1, 1)),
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
