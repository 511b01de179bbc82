"""The verdict on a run, and its summary, count every process and every run of a job once."""

import json

from tests.conformance.pages import NUMBERS
from tests.conformance.row import Row


def summed_up(exit_status):
    def check(cell):
        outcome = json.loads((cell.folder / "summary.json").read_text())
        assert outcome["exit_status"] == exit_status
        assert outcome["counts"]["items"] == outcome["counts"]["requests"] == len(NUMBERS)
        assert outcome["fields"]["page"] == 1
        assert (cell.folder / "items.jsonl").exists() == (exit_status == 0)

    return check


def rules(min_items):
    kept = {"EXPECT_FILLED": {"page": 1}, "EXPECT_MAX_FAILED": 0, "EXPECT_FINISHED": True}
    return {**kept, "EXPECT_MIN_ITEMS": min_items, "SUMMARY_FILE": "summary.json"}


ROWS = [
    Row("checks_kept", rules(len(NUMBERS)), check=summed_up(0)),
    Row(
        "checks_broken",
        rules(len(NUMBERS) + 1),
        status=3,
        feed="items.jsonl.rejected",
        check=summed_up(3),
    ),
]
