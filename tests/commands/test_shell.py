"""The commands ``shell``, ``fetch`` and ``view``."""

import os
import sys
from pathlib import Path
from urllib.request import url2pathname

import pexpect
import pytest

from tests.support import cli
from tests.support.projects import ScrapyProject
from tests.support.site import Reply, redirect

SPIDER = """
    import scrapy
    from scrapy.shell import inspect_response

    class Shop(scrapy.Spider):
        name = "shop"
        allowed_domains = ["127.0.0.1"]
        start_urls = ["{0}/1", "{0}/2"]
        custom_settings = {{"USER_AGENT": "shopper", "CLOSESPIDER_PAGECOUNT": 2}}

        async def parse(self, response):
            inspect_response(response, self)
            yield {{"url": response.url}}
"""


@pytest.fixture
def shop(site, tmp_path):
    site["/1"] = site["/2"] = "<h1>Tea</h1>"
    project = ScrapyProject(tmp_path)
    project["spiders/shop.py"] = SPIDER.format(site.origin)
    return project


@pytest.fixture
def terminal(tmp_path):
    children = []

    def start(*words, **env):
        env = {**os.environ, "IPYTHONDIR": str(tmp_path), "TERM": "xterm", **env}
        env["PROMPT_TOOLKIT_NO_CPR"] = "1"
        arguments = ["-m", "minicrawl", *words]
        children.append(pexpect.spawn(sys.executable, arguments, cwd=tmp_path, env=env))
        return children[-1]

    yield start
    for child in children:
        child.close(force=True)


def test_a_session_keeps_cookies_and_touches_nothing_of_the_real_crawl(shop, site, tmp_path):
    feed = cli.write(tmp_path / "items.json", "[1]")
    shop.configure(
        FEEDS={"items.json": {"format": "json", "overwrite": True}},
        JOBDIR="job",
        WORKERS=2,
        REPORT_FILE="report.html",
        ITEM_PIPELINES={"no.such.Pipeline": 1},
    )
    site["/in"] = Reply(status=302, headers={"Location": "/gone", "Set-Cookie": "id=7"})
    code = f"""
print(response.status, spider.name, spider.size)
fetch({site.url("/in")!r}, redirect=False); print(response.status)
fetch(scrapy.FormRequest({site.url("/1")!r}, formdata={{"a": "b"}}))
fetch(response.url, headers={{"X": "y"}})
response.css("h1::text").get()
"""
    result = shop.run("shell", site.url("/in"), "-a", "size=9", "-c", code)
    assert (result.stdout, result.stderr) == ("404 shop 9\n302\nTea\n", "")
    assert site.targets == ["/in", "/gone", "/in", "/1", "/1"]
    post, last = site.visits[-2:]
    assert post.body == b"a=b"
    assert [last.headers[name] for name in ("Cookie", "User-Agent", "X")] == [
        "id=7",
        "shopper",
        "y",
    ]
    assert feed.read_text() == "[1]"
    assert {path.name for path in tmp_path.iterdir()} == {"items.json", "scrapy.cfg", "shop"}


def test_a_file_and_a_failed_fetch(tmp_path):
    cli.write(tmp_path / "my #1 page.html", "<h1>Thé</h1>")
    code = """
print(response.css("h1::text").get())
try: fetch("./missing.html")
except OSError: print(response)
1 / 0
"""
    result = cli.run("shell", "my #1 page.html", "-c", code, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (1, "Thé\nNone\n")
    assert "ZeroDivisionError" in result.stderr


@pytest.mark.parametrize(("wish", "prompt"), [("", r"In \["), ("python", ">>> ")])
def test_the_prompt(shop, site, terminal, wish, prompt):
    child = terminal("shell", MINICRAWL_PYTHON_SHELL=wish)
    child.expect(prompt)
    child.sendline(f"fetch('{site.url('/1')}'); print([response.status * n for n in (2,)])")
    child.expect_exact("[400]")
    child.sendline("exit()")
    child.expect(pexpect.EOF)
    assert child.wait() == 0


def test_ipython_twice_in_a_running_crawl(shop, terminal, tmp_path):
    child = terminal("crawl", "shop", "-o", "items.jl")
    for _ in range(2):
        child.expect("shelp")
        child.expect(r"In \[")
        child.sendline("print([response.status * 2]); exit()")
        child.expect_exact("[400]")
    child.expect(pexpect.EOF)
    assert child.wait() == 0
    assert len((tmp_path / "items.jl").read_text().splitlines()) == 2


def test_fetch_gives_a_pipe_the_bytes_and_a_terminal_no_control_codes(site, tmp_path, terminal):
    site["/"] = redirect("/odd")
    site["/odd"] = Reply(body := "a\x1b[2Jb", status=410)
    result = cli.run("fetch", site.url(), cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, body)
    assert "410" in result.stderr
    assert terminal("fetch", site.url()).read().endswith(b"a\\x1b[2Jb\r\n")


def test_what_is_refused(shop, site):
    site["/robots.txt"] = "User-agent: *\nDisallow: /"
    result = shop.run("fetch", site.url("/1"), "-s", "ROBOTSTXT_OBEY=1")
    assert (result.returncode, result.stdout) == (1, "")
    assert "robots.txt" in result.stderr
    result = shop.run("fetch", site.url("/1"), "--spider", "shpo")
    assert result.returncode == 2
    assert "Did you mean 'shop'?" in result.stderr


@pytest.mark.parametrize("words", [("shell", "-c", "response.text"), ("fetch", "--headers")])
def test_the_log_of_the_project_is_left_alone(shop, site, tmp_path, words):
    log = cli.write(tmp_path / "real.log", "last night")
    shop.configure(LOG_FILE="real.log", LOG_FILE_APPEND=False, LOG_STDOUT=True, LOG_LEVEL="DEBUG")
    result = shop.run(*words, site.url("/1"))
    assert "<" in result.stdout
    assert (log.read_text(), result.stderr) == ("last night", "")


@pytest.mark.parametrize("typed", ["page.html", "./page", "shop/page.json"])
def test_a_missing_file_is_not_taken_for_a_host(shop, typed):
    result = shop.run("shell", "-c", f"fetch({typed!r})", "-s", "DOWNLOAD_HANDLERS_BASE={}")
    assert f"FileNotFoundError: There is no file {typed}." in result.stderr


@pytest.mark.parametrize(
    "words", [("shell", "-c", "response.text, spider.name"), ("parse",), ("trace",)]
)
def test_a_saved_page_and_a_spider_in_a_file_on_a_narrow_encoding(tmp_path, words):
    cli.write(tmp_path / "tea.html", "<h1>Thé 茶</h1>")
    spider = """
        import minicrawl

        class Teas(minicrawl.Spider):
            name = "teas"

            def parse(self, response):
                yield {"spider": self.name, "name": response.css("h1::text").get()}
    """
    cli.write(tmp_path / "teas.py", spider)
    env = {"PYTHONIOENCODING": "ascii"}
    result = cli.run(*words, "tea.html", "--spider", "teas.py", cwd=tmp_path, env=env)
    assert result.returncode == 0, result.stderr
    assert "Th\\xe9 \\u8336" in result.stdout
    assert "'teas'" in result.stdout


def test_with_workers_a_callback_opens_no_shell_and_the_log_says_so(shop):
    result = shop.run("crawl", "shop", "--workers", "2", "-o", "-")
    assert (result.returncode, len(result.stdout.splitlines())) == (0, 2)
    assert "Run the crawl with --workers 1." in result.stderr
    assert "shelp" not in result.stderr


def test_view_of_a_pasted_url_that_is_not_text(site, tmp_path):
    site["/"] = Reply("\x01", headers={"Content-Type": "image/png"})
    result = cli.run("view", f" {site.url()}\n", cwd=tmp_path)
    assert result.returncode == 2
    assert f"{site.url()} is not text. Save it with" in result.stderr


def test_view(site, tmp_path):
    site["/"] = "<h1>Tea</h1>"
    env = {"BROWSER": "echo %s", "TMPDIR": str(tmp_path)}
    result = cli.run("view", site.url(), cwd=tmp_path, env=env)
    saved = Path(url2pathname(result.stdout.strip().removeprefix("file://")))
    assert result.returncode == 0
    assert saved.read_text("utf-8-sig") == f'<base href="{site.url()}"><h1>Tea</h1>'
