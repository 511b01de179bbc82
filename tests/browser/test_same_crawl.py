"""The rules of the crawl hold for all that a browser asks for."""

import time

from pytest_twisted import ensureDeferred

from minicrawl import Request
from minicrawl.exceptions import DownloadCancelledError, IgnoreRequest, InvalidRequestError
from tests.support.crawling import crawl, spider
from tests.support.scripts import app, heading, showing, text_of
from tests.support.site import Reply, Site, redirect


@ensureDeferred
async def test_cookies_go_both_ways_and_stay_in_their_jar(site):
    site["/"] = Reply(headers=[("Set-Cookie", "plain=1; HttpOnly"), ("Set-Cookie", "old=1")])
    site["/app"] = Reply(
        app(f"""document.cookie = 'script=1'; document.cookie = 'old=; Max-Age=0';
            localStorage.user = 'a'; {text_of("/part")}"""),
        headers={"Set-Cookie": "page=1"},
    )
    site["/part"] = Reply(headers={"Set-Cookie": "part=1; HttpOnly"})
    site["/echo"] = lambda visit: visit.headers["Cookie"] or ""
    site["/other"] = showing("document.cookie + (localStorage.user ?? 'nobody')")

    def parse(self, response):
        yield response.follow("/app", self.after, meta={"render": True})

    def after(self, response):
        yield response.follow("/echo", lambda page: [{"plain": sorted(page.text.split("; "))}])
        meta = {"render": True, "cookiejar": 2}
        yield response.follow("/other", lambda page: [{"other": heading(page)}], meta=meta)

    run = await crawl(spider(start_urls=[site.url()], parse=parse, after=after))
    assert sorted(run.items, key=list) == [
        {"other": "nobody"},
        {"plain": ["page=1", "part=1", "plain=1", "script=1"]},
    ]
    [part] = [visit for visit in site.visits if visit.target == "/part"]
    assert sorted(part.headers["Cookie"].split("; ")) == ["page=1", "plain=1", "script=1"]


@ensureDeferred
async def test_the_agent_the_proxy_and_the_headers(site, render):
    with Site("127.0.0.2") as elsewhere, Site() as proxy:
        proxy["/"] = showing(f"{text_of('/own')}.then(() => navigator.userAgent)")
        proxy["/"] = proxy.pages["/"] + (
            f"<script src={elsewhere.url('/moved.js')}></script>"
            f"<script>new WebSocket('ws://127.0.0.2:{elsewhere.port}/')</script>"
        )
        proxy["/moved.js"] = redirect("/foreign.js")
        meta = {"proxy": f"http://me:word@127.0.0.1:{proxy.port}"}
        run = await render({"/": True}, {"USER_AGENT": "teabot"}, meta=meta, headers={"X-Key": "k"})
    assert heading(run.results["/"]) == "teabot"
    assert site.visits == elsewhere.visits == []
    assert {visit.target: visit.headers["X-Key"] for visit in proxy.visits} == {
        site.url("/"): "k",
        site.url("/own"): "k",
        elsewhere.url("/moved.js"): None,
        elsewhere.url("/foreign.js"): None,
    }
    sent = {(v.headers["User-Agent"], v.headers["Proxy-Authorization"]) for v in proxy.visits}
    assert sent == {("teabot", "Basic bWU6d29yZA==")}


@ensureDeferred
async def test_robots_txt_and_allowed_domains(site, render):
    with Site("127.0.0.2") as elsewhere:
        elsewhere["/app.js"] = Reply("root.innerHTML = '<h1>Kettle</h1>'")
        site["/robots.txt"] = "User-agent: *\nDisallow: /private"
        site["/hop"] = redirect("/private")
        site["/"] = app(text_of("/hop")) + (
            f"<script src={elsewhere.url('/app.js')}></script>"
            f"<iframe src={elsewhere.url()}></iframe>"
        )
        site["/to-private"] = app("location = '/hop'")
        site["/away"] = app(f"location = '{elsewhere.url()}'")
        wishes = dict.fromkeys(("/", "/to-private", "/away"), True)
        run = await render(wishes, {"ROBOTSTXT_OBEY": True}, {"allowed_domains": ["127.0.0.1"]})
    assert heading(run.results["/"]) == "Kettle"
    assert type(run.results["/to-private"]) is type(run.results["/away"]) is IgnoreRequest
    assert "/private" not in site.targets
    assert elsewhere.targets == ["/robots.txt", "/app.js"]


@ensureDeferred
async def test_a_page_that_the_browser_goes_to_waits_for_the_delay(site, render):
    times = [time.time()]  # Not the first visit's time, which a busy machine makes late.
    site["/"] = app("location = '/2'")
    site["/2"] = lambda visit: times.append(time.time()) or "<h1>Kettle</h1>"
    await render({"/": True}, {"DOWNLOAD_DELAY": 6, "RANDOMIZE_DOWNLOAD_DELAY": False})
    assert times[1] - times[0] > 5.5


@ensureDeferred
async def test_size_limits_and_retries(site, render):
    site["/grows"] = app("root.textContent = 'x'.repeat(5000)")
    site["/large"] = "x" * 5000
    site["/with-large"] = showing(text_of("/large"))
    site["/flaky"] = lambda visit: (
        "Kettle" if site.targets.count("/flaky") > 1 else Reply(status=500)
    )
    site["/with-flaky"] = showing(text_of("/flaky"))
    site["/late"] = lambda visit: showing("'Kettle'") if site.targets.count("/late") > 1 else "<p>"
    wishes = dict.fromkeys(("/grows", "/with-large", "/with-flaky"), True)
    wishes["/late"] = {"wait_for": "h1", "timeout": 10}
    run = await render(wishes, {"DOWNLOAD_MAXSIZE": 1000, "RETRY_TIMES": 1})
    assert type(run.results.pop("/grows")) is DownloadCancelledError
    assert {path: heading(page) for path, page in run.results.items()} == {
        "/with-large": "failed",
        "/with-flaky": "Kettle",
        "/late": "Kettle",
    }


@ensureDeferred
async def test_a_page_reads_no_file(site, render, tmp_path):
    secret = tmp_path / "secret.html"
    secret.write_text("<h1>secret</h1>")
    site["/to-file"] = redirect(secret.as_uri())
    site["/fetch"] = showing(text_of(secret.as_uri()))
    site["/hop"] = showing(text_of("/to-file"))
    site["/go"] = app(f"location = '{secret.as_uri()}'", "<h1>failed</h1>")
    run = await render(dict.fromkeys(("/fetch", "/hop", "/go"), True))
    assert [heading(page) for page in run.results.values()] == ["failed"] * 3
    errors = []
    request = Request(secret.as_uri(), meta={"render": True}, errback=errors.append)
    await crawl(spider(start_requests=lambda self: [request]))
    assert errors[0].type is InvalidRequestError


@ensureDeferred
async def test_the_cache_keeps_each_kind_of_copy(site, render, tmp_path):
    site["/"] = showing("location.hash || 'Kettle'")
    cache = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path)}
    for expected_visits in (3, 3):
        plain = await render({"/": False}, cache)
        run = await render(
            {"/": {"screenshot": True}, "/#2": {"screenshot": True}}, cache, dont_filter=True
        )
        assert heading(plain.results["/"]) is None
        assert (heading(run.results["/"]), heading(run.results["/#2"])) == ("Kettle", "#2")
        assert run.results["/"].screenshot.startswith(b"\x89PNG")
        assert site.targets.count("/") == expected_visits
    assert "render/pages" not in run.stats


@ensureDeferred
async def test_a_replay_renders_from_the_archive_and_opens_no_socket(
    site, render, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    allowed = {"Access-Control-Allow-Origin": site.origin}
    allowed["Access-Control-Allow-Credentials"] = "true"
    with Site() as api:
        api["/name"] = Reply("Kettle", headers=allowed)
        site["/"] = showing(
            "new Promise((give) => new WebSocket(`ws://${location.host}/talk`).onerror = give)"
            f".then(() => fetch('{api.url('/name')}', {{credentials: 'include'}}))"
            ".then((reply) => reply.text())"
        )
        for setting in ("ARCHIVE_FILE", "REPLAY_FILES"):
            run = await render({"/": {"wait_for": "h1", "timeout": 20}}, {setting: "a.warc"})
            assert heading(run.results["/"]) == "Kettle"
            assert (site.targets, api.targets) == (["/", "/talk"], ["/name"])


@ensureDeferred
async def test_a_session_that_only_a_script_finds_expired(site, render):
    site["/login"] = lambda visit: Reply(
        headers={"Set-Cookie": f"n={site.targets.count('/login')}"}
    )
    site["/form"] = "<input type=password>"
    site["/"] = app(
        "document.cookie == 'n=2' ? root.innerHTML = '<h1>Kettle</h1>' : location = '/form'"
    )
    members = {
        "open_session": lambda self: [Request(site.url("/login"))],
        "session_expired": lambda self, response: bool(response.css("[type=password]")),
    }
    run = await render({"/": {"wait_for": "h1", "timeout": 10}}, members=members)
    assert heading(run.results["/"]) == "Kettle"
