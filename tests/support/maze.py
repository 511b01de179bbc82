"""A site with retries, redirects and unstorable requests, and a way to kill its crawl."""

import random
import threading
from contextlib import contextmanager
from pathlib import Path

from tests.support import cli
from tests.support.site import Reply, redirect

SPIDER = Path(__file__).with_name("maze_spider.py")


class Maze:
    def __init__(self, site, rooms, folder):
        self.site = site
        self.rooms = rooms
        self.folder = folder
        self._is_open = threading.Event()
        self._is_open.set()
        self._alarm_lock = threading.Lock()
        self._refused = set()
        self._alarm = (float("inf"), None)
        site["/room"] = self._counted(self._room)
        site["/door"] = self._counted(lambda number: redirect(f"/room?{number}"))
        site["/detour"] = self._counted(lambda name: redirect(f"/gate?{name}"))
        site["/gate"] = self._counted(str)

    @property
    def ids(self):
        rooms = [str(number) for number in range(self.rooms)]
        chains = [room for room in rooms if room.endswith("4")]
        shared = {
            target.partition("?")[2]
            for room in range(self.rooms)
            for kind, target in self._side_links(room)
            if kind == "shared"
        }
        return sorted(
            [
                "from the start",
                *(f"gate {number}" for number in range(self.rooms // 4)),
                *(f"{half} half of {room}" for room in rooms for half in ("first", "second")),
                *(f"lambda of {room}" for room in rooms if room.endswith("5")),
                *(f"gate y{room}" for room in rooms if room.endswith("7")),
                *(f"selector of {room}" for room in rooms if room.endswith("1")),
                *(f"detour of {room}" for room in rooms if room.endswith("2")),
                *(f"chain {step} of {room}" for room in chains for step in (1, 2, 3)),
                *(f"gate z{room}" for room in chains),
                *(f"shared {name}" for name in shared),
            ]
        )

    def unstorable_targets(self, room):
        """What is fetched, on a room's account, by requests that no job can store."""
        targets = {target for _, target in self._side_links(room)}
        if room % 10 == 4:
            targets |= {f"/detour?{room}-2", f"/gate?{room}-3"}
        return targets | {target.replace("/detour", "/gate") for target in targets}

    def start(self, *options):
        arguments = ["-a", f"origin={self.site.origin}", "-a", f"rooms={self.rooms}"]
        return cli.start("runspider", SPIDER, *arguments, *options, cwd=self.folder)

    def finish(self, *options):
        with self.start(*options) as process:
            return cli.finish(process)

    def after(self, requests, action):
        """Call something once the site has had so many more requests."""
        self._alarm = (len(self.site.visits) + requests, action)

    @contextmanager
    def held(self):
        """Answer nothing meanwhile."""
        self._is_open.clear()
        try:
            yield
        finally:
            self._is_open.set()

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
            self._is_open.wait()
            with self._alarm_lock:
                due, action = self._alarm
                is_due = len(self.site.visits) >= due
                if is_due:
                    self._alarm = (float("inf"), None)
            if is_due:
                action()
            return page(visit.target.partition("?")[2])

        return answer

    def _room(self, room):
        if room.endswith("9") and room not in self._refused:
            self._refused.add(room)
            return Reply(status=500)
        children = [n for n in range(3 * int(room) + 1, 3 * int(room) + 4) if n < self.rooms]
        links = [f'<a href="/{"room" if n % 6 else "door"}?{n}">' for n in children]
        links += [f'<link rel="{kind}" href="{to}">' for kind, to in self._side_links(int(room))]
        return f'<h1>{room}</h1>{"".join(links)}<a href="/room?0">'

    def _side_links(self, room):
        """The kind and target of each link that the spider follows with an unstorable request."""
        tens = room // 10
        match room % 10:
            case 0:  # Two rooms that are far apart lead here, often in different runs.
                return [("shared", f"/gate?far{min(tens, abs(self.rooms // 10 - 1 - tens))}")]
            case 1:
                return [("selector", f"/gate?s{room}")]
            case 2:
                return [("detour", f"/detour?r{room}")]
            case 4:
                return [("chain", f"/gate?{room}-1")]
            case 5:
                return [("lambda", f"/gate?x{room}")]
            case 6 | 8:  # Two rooms that are crawled at much the same time lead here.
                return [("shared", f"/{'detour' if tens % 2 else 'gate'}?near{tens}")]
        return []
