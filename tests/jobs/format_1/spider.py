"""The crawl that was killed to leave the job beside this file, in format 1."""

import asyncio
import os
import signal

import minicrawl


class Shop(minicrawl.Spider):
    name = "shop"
    start_urls = ["http://shop.test/"]
    dies = False

    def parse(self, response):
        self.state["visits"] = 1
        yield {"name": "front"}
        yield response.follow("/page?tea", self.product, meta={"row": response.css("p")})

    def product(self, response):
        yield {"name": "tea"}
        yield response.follow("/page?stored", self.last, cb_kwargs={"name": "stored"})
        yield response.follow("/page?pinned", lambda reply: self.last(reply, "pinned"))

    async def last(self, response, name):
        if self.dies:
            await asyncio.sleep(1)
            os.kill(os.getpid(), signal.SIGKILL)
        yield {"name": name, "cookie": response.text, "state": self.state}
