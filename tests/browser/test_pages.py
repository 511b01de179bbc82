"""What a browser makes of a page, and the options for it."""

import gzip

from pytest_twisted import ensureDeferred

from minicrawl.exceptions import DownloadTimeoutError, RenderError
from tests.support.scripts import app, data, heading, showing, text_of
from tests.support.site import Reply, Site, redirect


@ensureDeferred
async def test_a_page_is_given_once_its_scripts_have_come_to_rest(site, render):
    site["/name"] = "Kettle"
    site["/moved.js"] = redirect("/app.js")
    site["/app.js"] = Reply("root.innerHTML = '<h1>Kettle</h1>'")
    site["/worker.js"] = Reply(
        f"{text_of('/name')}.then(postMessage)", headers={"Content-Type": "text/javascript"}
    )
    pages = {
        "/fetched": showing(text_of("/name")),
        "/late": showing("new Promise((give) => setTimeout(give, 400, 'Kettle'))"),
        "/loaded": '<div id="root"></div><script src="/moved.js"></script>',
        "/worker": showing(
            "new Promise((give) => new Worker('/worker.js').onmessage = (m) => give(m.data))"
        ),
        "/idle": showing("new Promise((give) => requestIdleCallback(() => give('Kettle')))"),
        "/socket": showing(
            "new Promise((give) => new WebSocket(`ws://${location.host}/talk`).onerror = "
            "() => give('Kettle'))"
        ),
        "/shadow": app("root.attachShadow({mode: 'open'}).innerHTML = '<h1>Kettle</h1>'"),
        "/alert": app("alert(1); open('/popup'); root.innerHTML = '<h1>Kettle</h1>'"),
        "/zipped": Reply(
            gzip.compress(showing("'Kettle'").encode()), headers={"Content-Encoding": "gzip"}
        ),
        "/old": redirect("/fetched?again"),
        "/sent": app("location = '/fetched?sent'"),
    }
    site.pages.update(pages)
    unbounded = {path: {"wait_for": "h1"} for path in ("/worker", "/socket")}  # in their delay
    run = await render(dict.fromkeys(pages, True) | unbounded)
    assert {path: heading(page) for path, page in run.results.items()} == dict.fromkeys(
        pages, "Kettle"
    )
    assert run.results["/sent"].url == site.url("/fetched?sent")
    assert run.results["/sent"].meta["redirect_urls"] == [site.url("/sent")]
    assert site.targets.count("/fetched") == 1
    assert "/talk" in site.targets
    assert "/popup" not in site.targets
    assert run.stats["response_received_count"] == len(pages)


@ensureDeferred
async def test_text_keeps_its_letters_and_files_stay_files(site, render):
    html = {"Content-Type": "text/html"}
    site["/bare"] = Reply(showing("'thé'"), headers=html)
    site["/latin"] = Reply(
        ("<meta charset=latin1>" + showing("'thé'")).encode("latin-1"), 200, html
    )
    site["/half"] = showing("'th\\ud83d'")
    site["/data"] = data([1])
    site["/to-data"] = app("location = '/data?2'")
    site["/gone"] = Reply(showing("'No such tea'"), 404)
    run = await render(dict.fromkeys(site.pages, True), meta={"handle_httpstatus_list": [404]})
    pages = run.results
    assert [heading(pages[path]) for path in ("/bare", "/latin")] == ["thé", "thé"]
    assert heading(pages["/half"]).startswith("th")
    assert pages["/data"].json() == pages["/to-data"].json() == [1]
    assert (pages["/gone"].status, heading(pages["/gone"])) == (404, "No such tea")


@ensureDeferred
async def test_the_options(site, render):
    site["/form"] = """<form action=/found method=post><input name=q>
        <select name=size><option>S<option>L</select><button>Find</button></form>"""
    site["/found"] = lambda visit: showing(repr(visit.body.decode()))
    site["/endless"] = app(
        f"""let n = 0; onscroll = async () => n < 3 && (n++, root.insertAdjacentHTML(
            'beforeend', `<p style="height: 2000px">${{await {text_of("/part")}}}</p>`))""",
        '<div id="root" style="min-height: 2000px"></div>',
    )
    site["/part"] = data({"tea": 1})
    site["/counter"] = app("", "<button onclick='this.textContent++'>0</button><img src=/a.png>")
    site["/slow"] = showing("new Promise((give) => setTimeout(give, 1300, 'Kettle'))")
    run = await render(
        {
            "/form": {"fill": {"input": "a&b", "select": "L"}, "click": "button"},
            "/endless": {"scroll": True, "json": "/part"},
            "/endless?once": {"scroll": 1},
            "/counter": {"steps": [{"click": "button"}] * 2, "script": "({n: document.title})"},
            "/counter?shot": {"screenshot": True},
            "/slow": {"wait_for": "h1"},
            "/slow?wait": {"wait": 1.3},
        }
    )
    pages = run.results
    assert heading(pages["/form"]) == "q=a%26b&size=L"
    assert len(pages["/endless"].css("p")) == 3
    assert 1 <= len(pages["/endless?once"].css("p")) < 3
    reply = {"url": site.url("/part"), "status": 200, "json": {"tea": 1}}
    assert pages["/endless"].json_replies == [reply] * 3
    assert pages["/counter"].css("button::text").get() == "2"
    assert pages["/counter"].script_result == {"n": "Shop"}
    assert pages["/counter?shot"].screenshot.startswith(b"\x89PNG")
    assert site.targets.count("/a.png") == 1
    assert heading(pages["/slow"]) == heading(pages["/slow?wait"]) == "Kettle"


@ensureDeferred
async def test_a_bad_page_fails_alone_and_says_why(site, render):
    site["/"] = showing("'Kettle'")
    site["/loop"] = app("while (true) {}")
    site["/reload"] = app("location.reload()")
    wishes = {
        "/?absent": {"wait_for": ".price", "timeout": 8},
        "/?syntax": {"click": "a[["},
        "/?throws": {"script": "nothing.here"},
        "/loop": {"timeout": 1},
        "/reload": True,
        "/": True,
    }
    run = await render(wishes, {"REDIRECT_MAX_TIMES": 3})
    results = run.results
    assert type(results["/?absent"]) is type(results["/loop"]) is DownloadTimeoutError
    assert "waiting for '.price'" in str(results["/?absent"])
    assert type(results["/?syntax"]) is type(results["/?throws"]) is RenderError
    assert "nothing is not defined" in str(results["/?throws"])
    assert "REDIRECT_MAX_TIMES" in str(results["/reload"])
    assert heading(results["/"]) == "Kettle"


@ensureDeferred
async def test_a_page_that_lacks_its_data_is_flagged_and_named(site, render, caplog):
    site["/"] = showing(text_of("/name"))
    site["/name"] = Reply("down", 503)
    run = await render({f"/?{n}": True for n in range(4)}, {"RETRY_TIMES": 1})
    assert ["incomplete" in page.flags for page in run.results.values()] == [True] * 4
    assert site.targets.count("/name") == 8
    assert f"4, such as for {site.url('/name')} (HTTP status 503)" in caplog.text


@ensureDeferred
async def test_auto_renders_only_what_needs_it(site, render):
    menu = "<nav>" + "Teas, pots and cups. " * 9 + "</nav><script>var seen = 1</script>"
    site["/plain"] = f"{menu}<h1>Kettle</h1><i class=icon></i>"
    site["/shell"] = showing("'Kettle'")
    site["/filled"] = menu + showing("'Kettle'")
    site["/written"] = menu + "<script>document.write('<h1>Ket' + 'tle</h1>')</script>"
    paths = [f"/plain?{n}" for n in range(10)]
    paths += [f"/{kind}?{n}" for kind in ("shell", "filled", "written") for n in range(2)]
    run = await render(dict.fromkeys(paths, "auto"))
    assert {heading(page) for page in run.results.values()} == {"Kettle"}
    assert run.stats["render/pages"] <= 8
    run = await render({path: {"auto": True, "wait_for": "h1"} for path in paths})
    assert {heading(page) for page in run.results.values()} == {"Kettle"}
    assert run.stats["render/pages"] == 6


@ensureDeferred
async def test_auto_finds_the_pages_that_a_common_script_acts_on(site, render):
    site["/all.js"] = Reply(
        """for (const mark of document.querySelectorAll("[data-tea], .late, #json"))
            if (mark.textContent != "1") mark.outerHTML = "<h1>Kettle</h1>";"""
    )
    frame = "<nav>" + "Kettle, pots and cups. " * 9 + "</nav>{}<script src=/all.js></script>"
    marks = {
        "/plain": "<h1>Kettle</h1><b class=late>1</b>",
        "/attribute": "<div data-tea=1></div>",
        "/words": "<b class=late>On its way</b>",
        "/json": "<script type=application/json id=json>2</script>",
    }
    site.pages.update({path: frame.format(mark) for path, mark in marks.items()})
    run = await render({f"{path}?{n}": "auto" for path in marks for n in range(2)})
    assert {heading(page) for page in run.results.values()} == {"Kettle"}
    assert run.stats["render/not_needed"] == 1


@ensureDeferred
async def test_scrolling_reaches_what_loads_when_it_is_seen(site, render):
    script = """new IntersectionObserver(([seen]) => seen.isIntersecting && list.children.length < 3
        && (list.innerHTML += '<p style="height: 1000px">tea</p>')).observe(more)"""
    feed = '<div id="list"></div><div id="more">More</div>'
    site["/footer"] = app(script, f'{feed}<footer style="height: 1500px"></footer>')
    site["/pane"] = app(script, f'<div style="height: 400px; overflow: auto">{feed}</div>')
    run = await render({path: {"scroll": True} for path in site.pages})
    assert [len(page.css("p")) for page in run.results.values()] == [3, 3]


@ensureDeferred
async def test_data_that_fails_elsewhere_or_leaves_a_page_empty_is_noticed(site, render):
    menu = "<h1>Kettle</h1>"
    with Site("127.0.0.2") as elsewhere:
        elsewhere["/search"] = Reply("slow down", 429)
        site["/me"] = Reply("who?", 401)
        site["/search"] = app(text_of(elsewhere.url("/search")), menu)
        site["/empty"] = app(text_of("/me"))
        site["/guest"] = app(text_of("/me"), menu)
        run = await render(dict.fromkeys(["/search", "/empty", "/guest"], True))
    flagged = {path for path, page in run.results.items() if "incomplete" in page.flags}
    assert flagged == {"/search", "/empty"}
