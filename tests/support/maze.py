"""A site with retries and redirects, and a way to kill its crawl at seeded points."""

import random
import threading
from pathlib import Path

from tests.support import cli
from tests.support.site import Reply, redirect

SPIDER = Path(__file__).with_name("maze_spider.py")


class Maze:
    def __init__(self, site, rooms, folder):
        self.site, self.rooms, self.folder = site, rooms, folder
        self._refused = set()
        self._alarm = (float("inf"), None)
        site["/room"] = self._counted(self._room)
        site["/door"] = self._counted(lambda number: redirect(f"/room?{number}"))
        site["/gate"] = self._counted(str)

    @property
    def ids(self):
        rooms = [str(number) for number in range(self.rooms)]
        return sorted(
            [
                "from the start",
                *(f"gate {number}" for number in range(self.rooms // 4)),
                *(f"{half} half of {room}" for room in rooms for half in ("first", "second")),
                *(f"lambda of {room}" for room in rooms if room.endswith("5")),
                *(f"gate y{room}" for room in rooms if room.endswith("7")),
            ]
        )

    def start(self, *options):
        arguments = ["-a", f"origin={self.site.origin}", "-a", f"rooms={self.rooms}"]
        return cli.start("runspider", SPIDER, *arguments, *options, cwd=self.folder)

    def finish(self, *options):
        with self.start(*options) as process:
            return cli.finish(process)

    def after(self, requests, action):
        """Call something once the site has had so many more requests."""
        self._alarm = (len(self.site.visits) + requests, action)

    def kill(self, seed, most_requests, *options):
        """Start the crawl, and kill it at a seeded point. False if it ended before that."""
        dice = random.Random(seed)
        with self.start(*options) as process:
            timer = threading.Timer(dice.uniform(0, 0.03), process.kill)
            self.after(dice.randint(1, most_requests), timer.start)
            result = cli.finish(process)
        self.after(float("inf"), None)
        assert result.returncode in (0, -9), result.stderr
        return result.returncode == -9

    def _counted(self, page):
        def answer(visit):
            due, action = self._alarm
            if len(self.site.visits) >= due:
                self._alarm = (float("inf"), None)
                action()
            return page(visit.target.partition("?")[2])

        return answer

    def _room(self, room):
        if room.endswith("9") and room not in self._refused:
            self._refused.add(room)
            return Reply(status=500)
        children = [n for n in range(3 * int(room) + 1, 3 * int(room) + 4) if n < self.rooms]
        links = [f'<a href="/{"room" if n % 6 else "door"}?{n}">' for n in children]
        return f'<h1>{room}</h1>{"".join(links)}<a href="/room?0">'
