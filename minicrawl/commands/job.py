"""``minicrawl job``: what a job has done, and what it has left."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from minicrawl.commands import ScrapyCommand
from minicrawl.exceptions import UsageError
from minicrawl.jobs.database import JobDatabase, inspect, read_notes
from minicrawl.log import printable

MAX_REASONS = 20


class Command(ScrapyCommand):
    requires_crawler_process = False
    uses_project_settings = False

    def syntax(self) -> str:
        return "[options] DIR"

    def short_desc(self) -> str:
        return "Show what a job has queued, done and failed"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "--retry-failed", action="store_true", help="queue the failed requests again"
        )

    def run(self, args: list[str], opts: Namespace) -> None:
        if len(args) != 1:
            raise UsageError("Name one job: the JOBDIR of a crawl.")
        directory = Path(args[0])
        if opts.retry_failed:
            with closing(JobDatabase(directory)) as database:
                count = database.retry_failed()
            print(f"Queued again: {count:,}.{' Run the crawl to fetch them.' * bool(count)}")
        else:
            print(printable("\n".join(_describe(directory))))


def _describe(directory: Path) -> list[str]:
    with inspect(directory) as connection:
        notes = read_notes(connection)
        [[rows, failed]] = connection.execute("SELECT count(*), count(failure) FROM requests")
        reasons = connection.execute(
            "SELECT count(*), failure, request FROM requests WHERE failure IS NOT NULL "
            "GROUP BY failure ORDER BY 1 DESC"
        ).fetchmany(MAX_REASONS)
    items = json.loads(notes.get("counts", "{}")).get("item_scraped_count", 0)
    lines = [
        f"Spider  {json.loads(notes['spider'])} ({'' if 'finished' in notes else 'not '}finished)",
        f"Items   {items:,}",
        f"Queued  {rows - failed:,}",
        f"Done    {int(notes.get('done', 0)):,}",
        f"Failed  {failed:,}",
    ]
    for count, reason, request in reasons:
        lines.append(f"{count:>9,}  {reason}, such as {json.loads(request)['v']['url']}")
    if rest := failed - sum(count for count, _, _ in reasons):
        lines.append(f"{rest:>9,}  for other reasons")
    return lines
