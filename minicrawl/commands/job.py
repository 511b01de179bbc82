"""``minicrawl job``: what a job has done, and what it has left."""

from __future__ import annotations

import asyncio
import json
from argparse import ArgumentParser, Namespace
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from minicrawl._jobs.database import JobDatabase, inspect, read_notes
from minicrawl._log import printable
from minicrawl.commands import BaseRunSpiderCommand, ScrapyCommand
from minicrawl.commands._arguments import feed_process_params_from_cli
from minicrawl.commands._since import add_since_options, take_since_options
from minicrawl.exceptions import ConfigurationError, UsageError

if TYPE_CHECKING:
    from minicrawl._jobs.redis.stored import StoredJob

T = TypeVar("T")

MAX_REASONS = 20


class Command(BaseRunSpiderCommand):
    requires_crawler_process = False
    uses_project_settings = False

    def syntax(self) -> str:
        return "[options] DIR|URL"

    def short_desc(self) -> str:
        return "Show what a job has queued, done and failed"

    def add_options(self, parser: ArgumentParser) -> None:
        ScrapyCommand.add_options(self, parser)
        parser.add_argument("--name", help="which job in Redis, if it has several")
        add = parser.add_mutually_exclusive_group().add_argument
        add("--retry-failed", action="store_true", help="queue the failed requests again")
        add("--export", metavar="FEED", help="write the items of a job in Redis, as -O would")
        add("--delete", action="store_true", help="delete a job from Redis")
        add_since_options(parser)

    def process_options(self, args: list[str], opts: Namespace) -> None:
        ScrapyCommand.process_options(self, args, opts)
        take_since_options(opts, self.settings)
        if not opts.export and (opts.SINCE_DIR or opts.SINCE_KEY or opts.SINCE_IGNORE):
            raise UsageError("--since, --key and --ignore are for --export.")

    def run(self, args: list[str], opts: Namespace) -> None:
        if len(args) != 1:
            raise UsageError("Name one job: the JOBDIR or the JOB_STORE_URL of a crawl.")
        if is_redis_url(args[0]):
            self._run_on_redis(args[0], opts)
        elif opts.name or opts.export or opts.delete:
            raise UsageError("--name, --export and --delete are for a job in Redis. Give its URL.")
        elif opts.retry_failed:
            with closing(JobDatabase(Path(args[0]))) as database:
                _say_queued(database.retry_failed())
        else:
            _show(_describe_directory(Path(args[0])))

    def _run_on_redis(self, url: str, opts: Namespace) -> None:
        names = [opts.name] if opts.name else ask_redis(url, "", lambda job: job.names_on_server())
        if not names:
            raise ConfigurationError("That Redis database has no job. Check the URL.")
        if not (opts.retry_failed or opts.export or opts.delete):
            for name in names:
                _show(ask_redis(url, name, _describe_redis) + [""] * (name != names[-1]))
        elif len(names) > 1:
            choices = printable(", ".join(names))
            raise UsageError(f"Choose a job with --name: {choices}.", print_help=False)
        elif opts.retry_failed:
            _say_queued(ask_redis(url, names[0], lambda job: job.retry_failed()))
        elif opts.delete:
            _show([ask_redis(url, names[0], _delete)])
        else:
            self._export(url, names[0], opts.export)

    def _export(self, url: str, name: str, target: str) -> None:
        """Through a crawl of no pages, which gives it all that feeds can do."""
        from minicrawl._changes.exports import ExportSpider, examine
        from minicrawl._jobs.redis.connection import Connection, JobError
        from minicrawl._jobs.redis.stored import StoredJob
        from minicrawl.crawler import CrawlerProcess
        from minicrawl.extensions.feedexport.options import takes_rows

        if not ask_redis(url, name, lambda job: job.count_items()):
            raise ConfigurationError(
                ask_redis(url, name, lambda job: job.damage())
                or f"The job {name!r} has no items. JOB_KEEP_ITEMS keeps them."
            )

        fields = ask_redis(url, name, lambda job: job.read())
        finished = None
        if self.settings["SINCE_DIR"]:
            finished = ask_redis(url, name, lambda job: examine(job, fields))
        is_table = takes_rows(self.settings, target)
        if "finished" not in fields and is_table:
            raise ConfigurationError(
                f"The job {name!r} has not finished, so its items cannot replace a table's rows. "
                "Finish it, or export it to a file."
            )

        async def start(spider: ExportSpider) -> AsyncIterator[Any]:
            if "finished" not in fields:
                spider.logger.warning("The job has not finished, so these are its items so far")
            if "bad verdict" in fields:
                spider.crawler.failures.count("run", "the job was a bad run", None)
            connection = Connection(url, name)
            job = StoredJob(connection)
            try:
                async with connection.redis:
                    async for item in job.items():
                        yield item
                    if damage := await job.damage():
                        raise JobError(f"The export may lack items. {damage}")
                    if (await job.read()).get("id") != fields.get("id"):
                        raise JobError("The job was started anew while it was being exported.")
            except Exception:
                # A part must not take the place of an earlier export.
                spider.crawler.failures.count("run", "the export is not whole", None)
                raise

        # Or one night's changes would take the place of all the rows.
        appended, replaced = ([target], []) if finished and is_table else ([], [target])
        feeds = feed_process_params_from_cli(self.settings, appended, replaced)
        self.settings.set("FEEDS", feeds, "cmdline")
        self.crawler_process = CrawlerProcess(self.settings)
        members = {"name": name, "start": start, "job": finished}
        self.run_spider(type("Export", (ExportSpider,), members), {})


def is_redis_url(job: str) -> bool:
    return "://" in job or (":" in job and not Path(job).exists())


def ask_redis(url: str, name: str, question: Callable[[StoredJob], Awaitable[T]]) -> T:
    from minicrawl._jobs.redis.connection import TROUBLE, Connection
    from minicrawl._jobs.redis.stored import StoredJob

    async def ask() -> T:
        connection = Connection(url, name)
        job = StoredJob(connection)
        try:
            await connection.connect()
            if name:
                await job.read()
            return await question(job)
        except TROUBLE as error:
            raise connection.refused(error) from None
        finally:
            await connection.redis.aclose()

    return asyncio.run(ask())


async def _delete(job: StoredJob) -> str:
    # The machines of a job that has lost a key stop without leaving.
    if "lost" not in await job.read() and (members := await job.members()):
        raise ConfigurationError(f"The job is running. Stop it first, on: {'; '.join(members)}")
    await job.delete()
    return f"Deleted the job {job.name!r}."


async def _describe_redis(job: StoredJob) -> list[str]:
    fields = await job.read()
    members = await job.members()
    damage = await job.damage()
    counts = {name.title(): int(fields.get(name, 0)) for name in ("queued", "lent", "done")}
    if items := await job.count_items():
        counts = {"Items": items, **counts}
    counts["Failed"] = await job.count_failures()
    spider = fields.get("spider", "unknown")
    return [
        f"Job     {job.name}",
        *_progress(spider, "finished" in fields, counts, await job.failures(MAX_REASONS)),
        f"Workers {len(members)}",
        *(f"           {member}" for member in members),
        *([damage] if damage else []),
    ]


def _describe_directory(directory: Path) -> list[str]:
    with inspect(directory) as connection:
        notes = read_notes(connection)
        [[rows, failed]] = connection.execute("SELECT count(*), count(failure) FROM requests")
        reasons = connection.execute(
            "SELECT count(*), failure, request FROM requests WHERE failure IS NOT NULL "
            "GROUP BY failure ORDER BY 1 DESC"
        ).fetchmany(MAX_REASONS)
    counts = {
        "Items": json.loads(notes.get("counts", "{}")).get("item_scraped_count", 0),
        "Queued": rows - failed,
        "Done": int(notes.get("done", 0)),
        "Failed": failed,
    }
    return _progress(json.loads(notes["spider"]), "finished" in notes, counts, reasons)


def _progress(
    spider: str, is_finished: bool, counts: dict[str, int], reasons: list[tuple[int, str, str]]
) -> list[str]:
    lines = [f"Spider  {spider} ({'' if is_finished else 'not '}finished)"]
    lines += [f"{name:<8}{count:,}" for name, count in counts.items()]
    for count, reason, request in reasons:
        lines.append(f"{count:>9,}  {reason}, such as {json.loads(request)['v']['url']}")
    if (rest := counts["Failed"] - sum(count for count, _, _ in reasons)) > 0:
        lines.append(f"{rest:>9,}  for other reasons")
    return lines


def _show(lines: list[str]) -> None:
    print(printable("\n".join(lines)))


def _say_queued(count: int) -> None:
    print(f"Queued again: {count:,}.{' Run the crawl to fetch them.' * bool(count)}")
