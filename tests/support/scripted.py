"""Run a spider that is given as the body of its class, in a process of its own."""

import json
import os
import re
from textwrap import dedent, indent

from tests.support import cli

HEADER = """
import asyncio, os, signal, time
from pathlib import Path

import minicrawl
from minicrawl import Request, signals
from minicrawl.exceptions import CloseSpider, DontCloseSpider, DropItem

def die_once(name="died"):
    if not Path(name).exists():
        Path(name).touch()
        os.kill(os.getpid(), signal.SIGKILL)
"""


class Runner:
    """It has two workers, unless it is given another number."""

    def __init__(self, site, folder):
        self.site, self.folder = site, folder

    def start(self, body, *options, workers=2, before=""):
        head = f"class S(minicrawl.Spider):\n    name = 's'\n    start_urls = [{self.site.url()!r}]"
        source = "\n".join([HEADER, dedent(before), head, indent(dedent(body), "    ")])
        (self.folder / "s.py").write_text(source)
        words = ["runspider", "s.py", "--workers", workers, "-O", "items.jsonl", *options]
        return cli.start(*words, cwd=self.folder)

    def __call__(self, *args, **kwargs):
        with self.start(*args, **kwargs) as process:
            return self.finish(process)

    def finish(self, process):
        result = cli.finish(process)
        feed = self.folder / "items.jsonl"
        result.items = [*map(json.loads, feed.read_text().splitlines())] if feed.exists() else []
        return result

    @staticmethod
    def worker_ids(process):
        for line in process.stderr:
            if found := re.search(r"workers: processes (.*)", line):
                return [int(pid) for pid in found[1].split(", ")]
        raise AssertionError("no workers were started")

    @staticmethod
    def is_running(pid):
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return False
        return True
