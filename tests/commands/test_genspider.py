import json
import runpy

import pytest

from tests.support.cli import run, write


@pytest.mark.parametrize(
    ("given", "url", "domain"),
    [
        ("shop.test", "https://shop.test", "shop.test"),
        ("shop.test:8443/a?b=c", "https://shop.test:8443/a?b=c", "shop.test"),
        ("http://Shop.test/", "http://Shop.test/", "shop.test"),
        ("localhost:8000", "http://localhost:8000", "localhost"),
        ("bücher.test/$x", "https://bücher.test/$x", "bücher.test"),
        ('shop.test/"a b"\\n', "https://shop.test/%22a%20b%22%5Cn", "shop.test"),
    ],
)
def test_the_site_becomes_a_start_url_and_a_domain(command, tmp_path, given, url, domain):
    assert "runspider my_shop.py" in command("genspider", "my-shop", given).stdout
    spider = runpy.run_path(tmp_path / "my_shop.py")["MyShopSpider"]
    assert (spider.name, spider.start_urls, spider.allowed_domains) == ("my-shop", [url], [domain])


def test_spiders_go_into_the_project(command, project):
    for name in ("shop.test", "9lives", "class", "store"):
        assert f"minicrawl crawl {name}" in command("genspider", name, "shop.test").stdout
    assert command("list").stdout == "9lives\nclass\nshop.test\nstore\n"


@pytest.mark.parametrize("name", ["../up", 'a"b', "a b", ""])
def test_bad_names(refusal, name):
    assert "cannot name a spider" in refusal("genspider", name, "shop.test")


@pytest.mark.parametrize("site", ["", "http://", "ftp://a.test", "a.test:port", "a b", "http://[a"])
def test_bad_sites(refusal, site):
    assert "is not a site" in refusal("genspider", "shop", site)


def test_a_file_is_replaced_only_by_force(command, refusal, project):
    path = write(project / "spiders/shop.py", "# mine")
    assert "--force" in refusal("genspider", "shop", "shop.test")
    assert path.read_text() == "# mine"
    command("genspider", "--force", "shop", "shop.test")
    assert "shop.test" in path.read_text()


def test_a_name_taken_in_another_file(command, refusal, project):
    command("genspider", "shop", "shop.test")
    (project / "spiders/shop.py").rename(project / "spiders/moved.py")
    assert "store.spiders.moved" in refusal("genspider", "shop", "shop.test")


def test_templates(command, refusal, tmp_path):
    assert "basic" in command("genspider", "-l").stdout.split()
    assert "$classname" in command("genspider", "-d", "basic").stdout
    assert "basic" in refusal("genspider", "-t", "fancy", "shop", "shop.test")
    write(tmp_path / "own/spiders/fancy.tmpl", "\ufeff# $name $module $domain")
    command("genspider", "-t", "fancy", "a.b", "shop.test", "-s", "TEMPLATES_DIR=own")
    assert (tmp_path / "a_b.py").read_text() == "# a.b a_b shop.test"


def test_a_wrong_package_names_its_setting(refusal):
    assert "NEWSPIDER_MODULE" in refusal("genspider", "a", "a.test", "-s", "NEWSPIDER_MODULE=nope")


@pytest.mark.parametrize(
    ("template", "page"),
    [
        ("crawl", '<a href="/tea">'),
        ("xmlfeed", "<rss><item><title>Tea</title></item></rss>"),
        ("csvfeed", "title\nTea\n"),
    ],
)
def test_each_template_crawls_as_it_is(command, site, tmp_path, template, page):
    site["/"], site["/tea"] = page, "<title>Tea</title>"
    command("genspider", "-t", template, "shop", site.url())
    result = run("runspider", "shop.py", "-o", "-:jsonl", cwd=tmp_path)
    assert json.loads(result.stdout)["title"] == "Tea"
