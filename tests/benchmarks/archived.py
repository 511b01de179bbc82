"""For the benchmark of kills: the archives of a crawl must give its items again."""

from tests.support.archives import records_of
from tests.support.feeds import read


def option(machine=0):
    return f"--archive=crawl-{machine}.warc.gz"


def replayed_ids(maze):
    """A killed machine's archive stays as the kill left it. Any other must be whole."""
    paths = sorted(maze.folder.glob("crawl-*.warc.gz"))
    visits = len(maze.site.visits)
    result = maze.finish(*(f"--replay={path}" for path in paths), "-Oreplayed.jsonl")
    assert result.returncode == 0, result.stderr
    assert len(maze.site.visits) == visits, "the replay sent requests"
    if len(paths) == 1:
        assert "cut off" not in result.stderr, result.stderr
        records_of(paths[0])
    return [item["id"] for item in read(maze.folder / "replayed.jsonl")]
