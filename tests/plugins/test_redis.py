import json

import pytest
import redis

from tests.support.proxies import _running, free_port

SHARED = {
    "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
    "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
    "SCHEDULER_PERSIST": True,
}


@pytest.fixture
def server(tmp_path):
    port = free_port()
    options = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", str(tmp_path)]
    with _running("redis", port, "redis-server", *options) as running:
        yield running


def test_a_redis_spider_takes_urls_from_redis_and_leaves_items_there(project, catalogue, server):
    project.configure(
        **SHARED,
        REDIS_URL=server.url,
        ITEM_PIPELINES={"scrapy_redis.pipelines.RedisPipeline": 300},
        CLOSESPIDER_ITEMCOUNT=3,
    )
    project["spiders/fed.py"] = """
        from scrapy_redis.spiders import RedisSpider
        from shop.spiders.teas import Teas

        class Fed(RedisSpider, Teas):
            name = "fed"
            redis_batch_size = 1
    """
    client = redis.Redis.from_url(server.url)
    # The second is taken only once the spider is idle.
    client.rpush("fed:start_urls", *(json.dumps({"url": catalogue.url(p)}) for p in ("/a", "/")))
    assert len(project.crawl("fed")) == 3
    assert sorted(catalogue.targets) == ["/", "/a", "/a", "/b", "/c"]
    stored = [json.loads(item)["name"] for item in client.lrange("fed:items", 0, -1)]
    assert sorted(stored) == ["a", "b", "c"]


def test_stats_are_kept_in_redis(project, catalogue, server):
    collector = "scrapy_redis.stats.RedisStatsCollector"
    project.configure(**SHARED, REDIS_URL=server.url, STATS_CLASS=collector)
    assert len(project.crawl("teas")) == 3
    assert redis.Redis.from_url(server.url).hget("teas:stats", "item_scraped_count") == b"3"


def test_a_later_crawl_goes_on_with_the_queue(project, catalogue, server):
    project.configure(**SHARED, REDIS_URL=server.url, CONCURRENT_REQUESTS=1)
    first = project.crawl("teas", "-s", "CLOSESPIDER_PAGECOUNT=1")
    assert redis.Redis.from_url(server.url).zcard("teas:requests") == 3 - len(first) > 0
    assert sorted(item["name"] for item in first + project.crawl("teas")) == ["a", "b", "c"]


def test_the_scheduler_works_with_the_default_filter(project, catalogue, server):
    project.configure(SCHEDULER=SHARED["SCHEDULER"], SCHEDULER_PERSIST=True, REDIS_URL=server.url)
    assert len(project.crawl("teas")) == 3
