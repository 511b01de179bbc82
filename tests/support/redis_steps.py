"""Machines that are played step by step, through ``Server.step``."""

import asyncio
import threading
from contextlib import AbstractContextManager
from uuid import uuid4

from minicrawl._jobs.redis.server import Server

EMPTY_STEP = {
    **{name: [] for name in ("added", "seen", "items", "downloaded", "done")},
    **{name: {} for name in ("marks", "failed", "counts", "facts", "sleeps")},
    **dict.fromkeys(("start_ended", "can_start", "leave"), False),
    "terms": {"host": (100, 0, 0)},
    "turns_ended": [],
    "turns_wanted": [],
    "lease": 60_000,
    "about": "a test",
    "fifo": True,
    "wanted": 0,
    "news": 0,
}


def request(text, *seen, **fields):
    return {"host": "host", "priority": "0", "text": text, "seen": seen, **fields}


def lent(answer):
    return [loan[1] for loan in answer["loans"]]


class Fleet(AbstractContextManager):
    """It has a loop of its own, as this thread's is the reactor's."""

    def __init__(self, url):
        self._url = url
        self._servers = []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def __exit__(self, *exc_info):
        for server in self._servers:
            self.run(server.redis.aclose())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    def join(self, url=None):
        server = Server(url or self._url, "s")
        self._servers.append(server)
        self.run(server.connect())
        return Member(self, server, self.run(server.join("s", True))["id"])


class Member:
    def __init__(self, fleet, server, job_id):
        self.server = server
        self.name = uuid4().hex
        self.number = 0
        self._fleet = fleet
        self._job_id = job_id

    def step(self, **fields):
        self.number += 1
        who = {"job": self._job_id, "member": self.name, "number": self.number}
        return self._fleet.run(self.server.step(EMPTY_STEP | who | fields))

    def fall_silent(self):
        """Its lease has run out by the next step of any machine."""
        self._fleet.run(self.server.redis.zadd("minicrawl:s:members", {self.name: 1}))
