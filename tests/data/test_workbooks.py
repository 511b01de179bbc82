"""The values that are read from .xlsx files which other programs wrote."""

from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
import xlsxwriter

from minicrawl.extensions.feedexport.reading import read_feed

NOON = datetime(2026, 3, 1, 12, 30, 15)
VALUES = [
    (-7, "General"),
    (0.1, "0.00E+00"),
    (5, '0 "days"'),
    (5, "[Red]0_s"),
    (True, "General"),
    ("_x0041_ 🍵", "@"),
    (date(2026, 3, 1), 14),
    (date(1900, 2, 1), "[$-de-DE]d. mmmm yyyy"),
    (NOON, 22),
    (NOON, "dd/mm/yy"),
    (datetime(2026, 3, 1), "yyyy-mm-dd hh:mm"),
    (time(1, 2, 3), 21),
    (timedelta(hours=30), 46),
]


@pytest.mark.parametrize("options", [{}, {"constant_memory": True}, {"date_1904": True}])
def test_each_cell_has_the_type_that_its_format_shows(tmp_path, options):
    values = [each for each in VALUES if each[0] != date(1900, 2, 1) or not options]
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", options) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "value")
        for row, (value, code) in enumerate(values, 1):
            sheet.write(row, 0, value, book.add_format({"num_format": code}))
    read = [row["value"] for row in read_feed(tmp_path / "a.xlsx")]
    assert [(type(each), each) for each in read] == [(type(each), each) for each, _ in values]


def test_dates_that_are_stored_as_text_and_a_sheet_that_is_a_chart(tmp_path):
    book = openpyxl.Workbook(iso_dates=True)
    book.active.append(["day", "moment", "hour"])
    book.active.append([NOON.date(), NOON, NOON.time()])
    book.create_chartsheet("Chart", 0)
    book.save(tmp_path / "a.xlsx")
    expected = {"day": NOON.date(), "moment": NOON, "hour": NOON.time()}
    assert list(read_feed(tmp_path / "a.xlsx")) == [expected]
