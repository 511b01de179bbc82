"""``minicrawl ctl``: steer a running job."""

from __future__ import annotations

import math
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from minicrawl._log import printable
from minicrawl.commands import ScrapyCommand
from minicrawl.commands.job import ask_redis, is_redis_url
from minicrawl.exceptions import UsageError

if TYPE_CHECKING:
    from minicrawl._jobs.orders import Order, Reply


class Command(ScrapyCommand):
    requires_crawler_process = False
    uses_project_settings = False

    def syntax(self) -> str:
        return "[options] DIR|URL status|pause|resume|stop|add URL|set NAME=VALUE"

    def short_desc(self) -> str:
        return "Steer a running job"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--name", help="which job in Redis, if it has several")
        parser.add_argument(
            "--timeout", type=float, default=10, metavar="SECONDS", help="wait so long for a reply"
        )

    def run(self, args: list[str], opts: Namespace) -> None:
        from minicrawl._jobs import mailbox
        from minicrawl._jobs.database import require_job

        order = _read_order(args[1:])
        if not 0 < opts.timeout < math.inf:
            raise UsageError("--timeout must be more than 0 seconds.", print_help=False)
        if is_redis_url(args[0]):
            replies = _send_to_redis(args[0], order, opts)
        elif opts.name:
            raise UsageError("--name is for a job in Redis. Give its URL.")
        else:
            replies = mailbox.send(Path(args[0]), order, opts.timeout)
            if not replies:
                require_job(Path(args[0]))
        for reply in replies:
            print(printable(reply.text), file=sys.stdout if reply.has_obeyed else sys.stderr)
        if not replies:
            print("No crawl is running this job, so nothing was done.", file=sys.stderr)
        self.exitcode = 0 if replies and all(reply.has_obeyed for reply in replies) else 1


def _read_order(words: list[str]) -> Order:
    from minicrawl._jobs.orders import VERBS, Order

    if not words or words[0] not in VERBS:
        raise UsageError(f"Name a job, and then one of: {', '.join(VERBS)}.")
    argument = VERBS[words[0]]
    if len(words) != 1 + bool(argument):
        raise UsageError(f"`{words[0]}` takes {f'one {argument}' if argument else 'nothing more'}.")
    order = Order(*words)
    order.check()
    return order


def _send_to_redis(url: str, order: Order, opts: Namespace) -> list[Reply]:
    from minicrawl._jobs.redis.orders import send

    names = [opts.name] if opts.name else ask_redis(url, "", lambda job: job.names_on_server())
    if not names:
        raise UsageError("That Redis database has no job. Check the URL.", print_help=False)
    if len(names) > 1:
        choices = printable(", ".join(names))
        raise UsageError(f"Choose a job with --name: {choices}.", print_help=False)
    return ask_redis(url, names[0], lambda job: send(job.connection, order, opts.timeout))
