"""The spider for the maze. It is run as a file, and uses each way in which a crash could bite."""

import asyncio
import sqlite3

import minicrawl
from minicrawl.exceptions import DropItem


class SlowPipeline:
    async def process_item(self, item):
        if item["id"].endswith("3"):
            await asyncio.sleep(0.02)
        return item


class BatchingPipeline:
    """Loses the batch in hand in a kill, unless the job had it flushed. It is off by default."""

    SIZE = 100

    def open_spider(self):
        self.batch = []
        self.database = sqlite3.connect("store.sqlite", timeout=30)
        self.database.execute("PRAGMA synchronous = OFF")  # Processes die here, but no machine.
        self.database.execute("CREATE TABLE IF NOT EXISTS items (id TEXT)")

    def process_item(self, item):
        self.batch.append((item["id"],))
        if len(self.batch) == self.SIZE:
            self.flush()
        return item

    def checkpoint(self):
        self.flush()

    def close_spider(self):
        self.flush()
        self.database.close()

    def flush(self):
        with self.database:
            self.database.executemany("INSERT INTO items VALUES (?)", self.batch)
        self.batch = []


class Twins:
    """A spider middleware that follows each item of a page with a twin, and a pipeline that drops
    the twins. Both are off by default."""

    run_in_workers = True

    async def process_spider_output(self, response, result):
        async for output in result:
            yield output
            if isinstance(output, dict):
                yield {"twin": output["id"]}

    def process_item(self, item):
        if "twin" in item:
            raise DropItem("a twin", log_level="DEBUG")
        return item


class Maze(minicrawl.Spider):
    name = "maze"
    custom_settings = {"ITEM_PIPELINES": {SlowPipeline: 1}, "RETRY_TIMES": 50}

    def start_requests(self):
        yield {"id": "from the start"}
        yield minicrawl.Request(f"{self.origin}/room?0")
        for number in range(int(self.rooms) // 4):
            yield minicrawl.Request(f"{self.origin}/gate?{number}", self.gate, dont_filter=True)

    def gate(self, response):
        yield {"id": f"gate {response.text}"}

    async def parse(self, response):
        room = response.css("h1::text").get()
        yield {"id": f"first half of {room}"}
        for request in response.follow_all(css="a"):
            yield request
        if room.endswith("5"):
            await asyncio.sleep(0.02)
        for link in response.css("link"):
            yield self.unstorable(response, link, room)
        if room.endswith("7"):
            yield response.follow(f"/gate?y{room}", self.gate, dont_filter=True)
        yield {"id": f"second half of {room}", f"column{int(room) % 7}": 'é,\n"<&>'}

    def unstorable(self, response, link, room):
        kind = link.attrib["rel"]
        target = link.attrib["href"]
        if kind == "selector":
            return response.follow(target, self.selected, meta={"heading": response.css("h1")[0]})
        if kind == "shared":
            return response.follow(target, lambda page: {"id": f"shared {page.text}"})
        if kind == "chain":
            heading = response.css("h1")[0]
            return response.follow(target, lambda page: self.chain_begins(page, heading))
        return response.follow(target, lambda _: {"id": f"{kind} of {room}"})

    def selected(self, response):
        yield {"id": f"selector of {response.meta['heading'].css('::text').get()}"}

    def chain_begins(self, response, heading):
        """A lambda, a selector that is redirected, a lambda, and then a storable request."""
        room = heading.css("::text").get()
        yield {"id": f"chain 1 of {room}"}
        yield response.follow(f"/detour?{room}-2", self.chain_goes_on, meta={"heading": heading})

    def chain_goes_on(self, response):
        room = response.meta["heading"].css("::text").get()
        yield response.follow(f"/gate?{room}-3", lambda page: self.chain_ends(page, room))
        yield {"id": f"chain 2 of {room}"}

    def chain_ends(self, response, room):
        yield {"id": f"chain 3 of {room}"}
        yield response.follow(f"/gate?z{room}", self.gate)
