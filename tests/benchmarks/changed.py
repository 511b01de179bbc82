"""The mode of the kill benchmark in which a job gives only the changes."""

import json
from collections import Counter

from tests.support import cli
from tests.support.feeds import DATA_FORMATS, FORMATS, read

FEEDS = [f"changes.{kind}" for kind in (*FORMATS, *DATA_FORMATS)]
SINCE = ["--since=history", "--key=id"]
YESTERDAY = """
    import json
    import minicrawl

    class Yesterday(minicrawl.Spider):
        name = "maze"

        def start_requests(self):
            with open("yesterday.json") as file:
                return json.load(file)
"""


def crawl_yesterday(maze, items, *options):
    (maze.folder / "yesterday.json").write_text(json.dumps(items))
    cli.write(maze.folder / "yesterday.py", YESTERDAY)
    result = cli.run("runspider", "yesterday.py", *options, cwd=maze.folder)
    assert result.returncode == 0, result.stderr


def make_history(maze):
    """Gives the changes that a crawl of the maze then has."""
    same = [name for name in maze.ids if name.startswith("gate")]
    changed = [name for name in maze.ids if name.startswith("first")]
    gone = [f"ghost {number}" for number in range(100)]
    items = [{"id": name} for name in same + gone] + [{"id": name, "old": 1} for name in changed]
    crawl_yesterday(maze, items, *SINCE, "-Oyesterday.jsonl")
    new = set(maze.ids).difference(same, changed)
    kinds = {"new": new, "changed": changed, "gone": gone}
    return Counter((name, kind) for kind, names in kinds.items() for name in names)


def expect_changes(maze, databases, expected):
    for database in databases:
        ids = Counter(database.column("id", "changes"))
        assert ids == Counter(name for name, _ in expected), f"{database.url} has other changes"
    for name in FEEDS:
        found = Counter((item["id"], item["_change"]) for item in read(maze.folder / name))
        assert found == expected, f"{name} lacks {expected - found}, and adds {found - expected}"


def expect_moved_history(maze, options):
    result = maze.finish(*options, *SINCE, "-Otomorrow.jsonl")
    assert result.returncode == 0, result.stderr
    again = read(maze.folder / "tomorrow.jsonl")
    assert not again, f"the next night has {len(again)} changes, such as {again[0]}"
