"""The cells of the conformance matrix that need a browser."""

import pytest

from tests.conformance.modes import MODES
from tests.conformance.rows import BY_NAME
from tests.conformance.test_matrix import cell, expect_items  # noqa: F401


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("row", [name for name, row in BY_NAME.items() if row.needs_browser])
def test_cell(cell):  # noqa: F811
    expect_items(cell)
