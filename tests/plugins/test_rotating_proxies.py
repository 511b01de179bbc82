from tests.support.proxies import dead_port, tinyproxy
from tests.support.site import Reply, Site

MIDDLEWARES = {
    "rotating_proxies.middlewares.RotatingProxyMiddleware": 610,
    "rotating_proxies.middlewares.BanDetectionMiddleware": 620,
}


def test_a_crawl_gets_past_a_dead_proxy_and_a_banned_one(project, catalogue):
    # The plug-in picks at random; with this many pages it meets every proxy.
    catalogue["/"] = "".join(f'<a href="/a?{number}">tea</a>' for number in range(60))
    with tinyproxy() as good, dead_port() as dead, Site() as banned:
        banned["/"] = banned["/a"] = Reply("go away", 403)
        project.configure(
            DOWNLOADER_MIDDLEWARES=MIDDLEWARES,
            ROTATING_PROXY_LIST=[f"127.0.0.1:{port}" for port in (good.port, dead, banned.port)],
        )
        assert project.crawl("teas") == [{"name": "a"}] * 60
    assert all("tinyproxy" in visit.headers["Via"] for visit in catalogue.visits)
    assert banned.visits
    assert "'proxies/dead': 2" in project.log
    assert "'proxies/good': 1" in project.log
