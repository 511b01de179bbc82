"""The file for ``runspider``: the spider of the row that the environment names."""

import os

from tests.conformance import row, rows

_row = rows.BY_NAME[os.environ["CONFORMANCE_ROW"]]

RowSpider = type(
    "RowSpider",
    (row.PageSpider,),
    {"__module__": __name__, "name": "matrix", "custom_settings": _row.settings, **_row.spider},
)
