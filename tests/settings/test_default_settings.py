"""docs/settings.md against the defaults."""

import ast
import re
from pathlib import Path

from minicrawl.settings import iter_default_settings

PAGE = (Path(__file__).parents[2] / "docs/settings.md").read_text("utf-8")
ROWS = re.findall(r"^\| `([A-Z][A-Z0-9_]*)` \| (.*?) \|", PAGE, re.MULTILINE)
DEFAULTS = dict(iter_default_settings())


def test_each_setting_has_one_row_and_no_other_name_has_any():
    assert sorted(name for name, _ in ROWS) == sorted(DEFAULTS)


def test_a_default_that_is_written_as_code_is_the_real_one():
    literals = {name: cell[1:-1] for name, cell in ROWS if re.fullmatch("`[^`]+`", cell)}
    shown = {name: ast.literal_eval(literal) for name, literal in literals.items()}
    assert shown == {name: DEFAULTS.get(name) for name in shown}
