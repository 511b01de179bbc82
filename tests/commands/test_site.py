import json
import threading
import time
from urllib.parse import urlsplit

import pytest

from tests.support.site import Reply, Site, redirect


@pytest.fixture
def save(launcher, tmp_path):
    """Runs the command. Its result has the file's ``items``, and their sorted ``paths``."""

    def save(url, *options):
        done = launcher.run("site", url, "-O", "pages.jsonl", *options, cwd=tmp_path)
        file = tmp_path / "pages.jsonl"
        lines = file.read_text("utf-8").splitlines() if file.exists() else []
        done.items = [json.loads(line) for line in lines]
        done.paths = sorted(item["url"].split("/", 3)[3] for item in done.items)
        return done

    return save


def page(name, *links, canonical=None):
    head = f"<link rel=canonical href='{canonical}'>" if canonical else ""
    menu = "".join(f"<a href='{link}'>Menu</a>" for link in links)
    return (
        f"<title>{name}</title>{head}<nav>{menu}</nav><h1>{name}</h1><p>See <a href=#end>below</a>"
    )


def sitemap(*urls, root="urlset", entry="url"):
    entries = "".join(f"<{entry}><loc>{url}</loc></{entry}>" for url in urls)
    return Reply(f"<{root}>{entries}</{root}>", headers={"Content-Type": "application/xml"})


@pytest.fixture
def manual(site):
    site["/robots.txt"] = f"User-agent: *\nDisallow: /docs/private\nSitemap: {site.url('/maps')}"
    site["/maps"] = sitemap(site.url("/map"), root="sitemapindex", entry="sitemap")
    site["/map"] = sitemap(site.url("/docs/orphan"), site.url("/blog"), site.url("/docs/a.pdf"))
    site["/docs"] = redirect("/docs/")
    site["/docs/"] = lambda visit: page(
        f"Home at {time.monotonic()}",
        *("index.html", "a#top", "a?utm_source=x&gclid=1", "print", "b", "copy/b", "private"),
        *("/docs-old", "../blog", "away", "notes.txt", "mailto:a@a.test", "http://["),
    )
    site["/docs/index.html"] = site.pages["/docs/"]
    site["/docs/a"] = page("A", canonical="a")
    site["/docs/print"] = page("A, for printing", canonical="a")
    site["/docs/b"] = site["/docs/copy/b"] = page("B")
    site["/docs/orphan"] = page("Orphan")
    site["/docs/away"] = redirect("/blog")
    site["/docs/notes.txt"] = Reply("notes", headers={"Content-Type": "text/plain"})
    return site


@pytest.mark.parametrize("mode", ["plain", "workers", "job", "redis"])
def test_each_distinct_page_under_the_path_comes_once(save, manual, mode, request):
    options = {"workers": ["--workers", 2], "job": ["-s", "JOBDIR=job"]}.get(mode, [])
    if mode == "redis":
        options = ["-s", f"JOB_STORE_URL={request.getfixturevalue('redis_server').url}"]
    done = save(manual.url("/docs"), *options)
    assert done.returncode == 0, done.stderr
    assert sorted(item["title"][:6] for item in done.items) == ["A", "B", "Home a", "Orphan"]
    url = manual.url("/docs/a")
    assert {"url": url, "title": "A", "markdown": f"# A\n\nSee [below]({url}#end)"} in done.items
    unwanted = {"/blog", "/docs-old", "/docs/private", "/docs/a.pdf", "/docs/index.html"}
    assert not unwanted & {urlsplit(target).path for target in manual.targets}
    assert "WARNING" not in done.stderr
    assert "ERROR" not in done.stderr


@pytest.mark.parametrize(
    ("start", "landing", "expected"),
    [
        ("/v2/", "/v2/intro", ["v2/intro", "v2/next"]),
        ("/latest/", "/v2/intro", ["v2/intro", "v2/next"]),
        ("/old", "/v2/start.html", ["v2/next", "v2/start.html"]),
        ("/old/", "/login", ["login"]),
    ],
)
def test_a_redirect_of_the_start_moves_the_scope(save, site, start, landing, expected):
    with Site() as other:
        site[start] = redirect(other.url(landing))
        other[landing] = page("First", "/v2/next", "/about", site.url(start + "x"))
        other["/v2/next"] = page("Next")
        other["/about"] = page("About")
        assert save(site.url(start)).paths == expected


def test_a_wrong_canonical_loses_no_page(save, site):
    site["/"] = page("Home", "home", "gone", "x", "y", "slash/")
    site["/home"] = page("Names the front page", canonical="/")
    site["/gone"] = page("Names a missing page", canonical="/missing")
    site["/x"] = page("X", canonical="y")
    site["/y"] = page("Y", canonical="x")
    site["/slash/"] = page("Names a redirect to itself", canonical="/slash")
    site["/slash"] = redirect("/slash/")
    assert save(site.url()).paths == ["", "gone", "home", "slash/", "x", "y"]


def test_patterns_and_a_limit(save, site):
    site["/"] = page("Home", "hub", "old/api", "moved")
    site["/hub"] = page("Hub", "api/1", "api/2")
    site["/moved"] = redirect("/old/api")
    for path in ("/api/1", "/api/2", "/old/api"):
        site[path] = page(path)
    assert save(site.url(), "--include", "api", "--exclude", "/old/").paths == ["api/1", "api/2"]
    assert "/old/api" not in site.targets
    assert len(save(site.url(), "--limit", 2).items) == 2
    assert save(site.url(), "-s", "DEPTH_LIMIT=1").paths == ["", "hub", "old/api"]


def test_a_title_cannot_command_a_terminal(save, site):
    site["/"] = page("a\x1b[2Jb")
    assert [item["title"] for item in save(site.url()).items] == ["a[2Jb"]


def test_a_folder_without_a_page_is_read_from_its_sitemap(save, site):
    done = save(site.url("/docs/"))
    assert (done.returncode, done.items) == (1, [])
    assert "404" in done.stderr
    site["/docs/sitemap.xml"] = sitemap(site.url("/docs/a"))
    site["/docs/a"] = page("A")
    assert save(site.url("/docs/")).paths == ["docs/a"]


def test_a_password_in_the_url_is_sent_and_not_saved(launcher, site, tmp_path):
    site["/"] = page("Home", "a", site.url("/b"))
    site["/a"] = page("A")
    site["/b"] = page("B")
    done = launcher.run("site", site.url().replace("//", "//user:sesame@"), cwd=tmp_path)
    assert json.loads(done.stdout.splitlines()[0])["url"] == site.url()
    assert len(done.stdout.splitlines()) == 3
    assert "sesame" not in done.stdout + done.stderr
    assert all(visit.headers["Authorization"] for visit in site.visits if len(visit.target) < 3)


def test_a_default_port_and_another_scheme_are_the_same_site(launcher, site, tmp_path):
    site["/"] = page("Home", "http://a.test/a", "https://a.test/b", "http://a.test:81/c")
    site["/a"] = page("A")
    site["/b"] = page("B")
    done = launcher.run("site", "http://a.test:80/", cwd=tmp_path, env={"http_proxy": site.origin})
    titles = sorted(json.loads(line)["title"] for line in done.stdout.splitlines())
    assert titles == ["A", "B", "Home"]
    assert not any(target.endswith("/c") for target in site.targets)


def test_a_killed_job_resumes_and_still_knows_the_copies(save, site, launcher):
    killed = threading.Event()

    def fatal(visit):
        if not killed.is_set():
            time.sleep(1.5)  # for the job to commit the first pages
            killed.set()
            launcher.kill()
        return page("Late", "copy", "last")

    site["/"] = page("Home", "a", "late")
    site["/a"] = site["/copy"] = page("A")
    site["/late"] = fatal
    site["/last"] = page("Last")
    assert save(site.url(), "-s", "JOBDIR=job").returncode == -9
    assert save(site.url(), "-s", "JOBDIR=job").paths == ["", "a", "last", "late"]
    other = save(site.url("/other/"), "-s", "JOBDIR=job")
    assert other.returncode == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--include", "*.html"], "no regular expression"),
        (["--limit", "0"], "above 0"),
        (["-a", "x=1"], "no spider"),
        (["-s", "HTML_PARSER=x"], "must be"),
    ],
)
def test_wrong_options_are_refused(save, site, words, message):
    done = save(site.url(), *words)
    assert (done.returncode, site.visits) == (2, [])
    assert message in done.stderr
