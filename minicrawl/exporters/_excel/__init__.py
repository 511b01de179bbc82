"""Workbooks, written with XlsxWriter one row at a time.

The items are on one sheet, under a header. When it is full, they go on in a sheet of the same
name and a number. A text that is too long for its cell ends in ``CONTINUED``, and the rest of it is
in that row of the sheet ``LONG_TEXTS``. The cell names the row, so the items can be sorted.
"""

MAX_ROWS = 1_048_576
MAX_CELL = 32_767  # in units of UTF-16
LONG_TEXTS = "Long texts"
CONTINUED = f" [continued in the sheet {LONG_TEXTS}, row "


def sheet_name(first: str, number: int) -> str:
    """A name has at most 31 characters."""
    return first if number == 1 else f"{first[:26]} {number}"
