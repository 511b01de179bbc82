"""What a job takes of a Redis server's memory, with its requests queued and then done.

python -m tests.benchmarks.redis_memory [--requests 1000000]
"""

import argparse
import tempfile
from pathlib import Path

import redis

from tests.support import cli
from tests.support.redis import RedisServer

SPIDER = """
import minicrawl
from minicrawl.http import HtmlResponse

class Offline:
    def process_request(self, request):
        return HtmlResponse(request.url)

class Shop(minicrawl.Spider):
    name = "shop"
    start_urls = ["https://shop.invalid/catalogue/"]
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {Offline: 1}}

    def parse(self, response):
        for number in range(int(self.count)):
            yield response.follow(f"a-product-of-some-kind_{number}/index.html", self.product)

    def product(self, response):
        pass
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=1_000_000)
    count = parser.parse_args().requests
    with tempfile.TemporaryDirectory() as folder, RedisServer(folder) as server:
        client = redis.Redis(port=server.port)
        words = ["runspider", cli.write(Path(folder, "shop.py"), SPIDER), f"-acount={count}"]
        words += [f"-sJOB_STORE_URL={server.url}", "-sCONCURRENT_REQUESTS_PER_DOMAIN=256"]
        empty = client.info()["used_memory"]
        for state, option in [
            ("queued", "-sCLOSESPIDER_PAGECOUNT=1"),
            ("done", "-sCONCURRENT_REQUESTS=256"),
        ]:
            result = cli.run(*words, option, cwd=folder, timeout=None)
            assert result.returncode == 0, result.stderr
            number, info = int(client.hget("minicrawl:shop:job", state)), client.info()
            print(
                f"{number:,} {state}: {(info['used_memory'] - empty) / number:.0f} MB per million; "
                f"the server's peak so far is {info['used_memory_peak'] / 1e6:.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    main()
