"""The spider for the maze. It is run as a file, and uses each way in which a crash could bite."""

import asyncio

import minicrawl


class SlowPipeline:
    async def process_item(self, item):
        if item["id"].endswith("3"):
            await asyncio.sleep(0.02)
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
            yield response.follow(f"/gate?x{room}", lambda _: {"id": f"lambda of {room}"})
        if room.endswith("7"):
            yield response.follow(f"/gate?y{room}", self.gate, dont_filter=True)
        yield {"id": f"second half of {room}", f"column{int(room) % 7}": 'é,\n"<&>'}
