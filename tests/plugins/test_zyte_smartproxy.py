from base64 import b64encode

from tests.support.site import Reply

FROM_THE_PROXY = {"X-Crawlera-Version": "1"}


def test_pages_come_through_the_proxy_and_a_ban_is_retried(project, catalogue, crawl):
    banned = Reply("", 503, {**FROM_THE_PROXY, "X-Crawlera-Error": "banned", "Retry-After": "0.1"})
    replies = [banned, Reply("<h1>b</h1>", headers=FROM_THE_PROXY)]
    catalogue["/b"] = lambda visit: replies.pop(0)
    project.configure(
        DOWNLOADER_MIDDLEWARES={"scrapy_zyte_smartproxy.ZyteSmartProxyMiddleware": 610},
        ZYTE_SMARTPROXY_ENABLED=True,
        ZYTE_SMARTPROXY_APIKEY="key",
        ZYTE_SMARTPROXY_URL=catalogue.origin,
        DOWNLOAD_DELAY=60,  # A crawl ends in time only if the plug-in can lift it.
    )
    assert sorted(item["name"] for item in crawl("teas")) == ["a", "b", "c"]
    paths = ["/", "/a", "/b", "/b", "/c"]
    assert sorted(catalogue.targets) == [catalogue.url(path) for path in paths]
    logins = {visit.headers["Proxy-Authorization"] for visit in catalogue.visits}
    assert logins == {f"Basic {b64encode(b'key:').decode()}"}
    assert "'zyte_smartproxy/response/banned': 1" in project.log
