"""The pages a second at which a job would use up the one core that runs a Redis server's scripts.

python -m tests.benchmarks.redis_ceiling [WORKLOAD ...]
"""

import sys
import tempfile

import redis

from tests.benchmarks.run import crawl, served
from tests.support.redis import RedisServer


def cpu_seconds(client):
    info = client.info("cpu")
    return info["used_cpu_user"] + info["used_cpu_sys"]


def measure(workload):
    with (
        tempfile.TemporaryDirectory() as folder,
        served(workload, 1, folder) as site,
        RedisServer(folder, "--appendonly", "yes") as server,
    ):
        client = redis.Redis(port=server.port)
        before = cpu_seconds(client)
        settings = [f"JOB_STORE_URL={server.url}"]
        run = crawl(sys.executable, "minicrawl", workload, site, settings, folder)
        per_page = (cpu_seconds(client) - before) / site["pages"]
    print(
        f"{workload}: one machine made {site['pages'] / run.seconds:,.0f} pages a second. "
        f"The server took {per_page * 1e6:.0f} µs a page, so its ceiling is {1 / per_page:,.0f}."
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or ["api", "shop"]:
        measure(name)
