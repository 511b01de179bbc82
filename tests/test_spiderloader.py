import sys

import pytest

from minicrawl import Request
from minicrawl.exceptions import ConfigurationError
from minicrawl.settings import Settings
from minicrawl.spiderloader import SpiderLoader
from minicrawl.utils.spider import DefaultSpider, spidercls_for_request
from tests.support.cli import write


def source(name):
    return f"""
        from minicrawl.utils.spider import DefaultSpider
        import minicrawl

        class Nameless(minicrawl.Spider):
            pass

        class Named(Nameless):
            name = "{name}"
            allowed_domains = ["{name}.test", "shared.test"]
    """


@pytest.fixture
def package(tmp_path, monkeypatch):
    write(tmp_path / "herd/first.py", source("first"))
    write(tmp_path / "herd/nested/__init__.py", "")
    write(tmp_path / "herd/nested/second.py", source("second"))
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path / "herd"
    for name in [name for name in sys.modules if name.split(".")[0] == "herd"]:
        del sys.modules[name]


def load(modules="herd", **settings):
    return SpiderLoader.from_settings(Settings({"SPIDER_MODULES": modules, **settings}))


@pytest.mark.filterwarnings("error")
def test_finds_each_named_spider_once(package):
    loader = load("herd,herd.nested")
    assert loader.list() == ["first", "second"]
    assert loader.load("second").__module__ == "herd.nested.second"
    with pytest.raises(KeyError, match="third"):
        loader.load("third")


def test_finds_by_request(package):
    loader, shared = load(), Request("http://shared.test")
    assert loader.find_by_request(shared) == ["first", "second"]
    assert spidercls_for_request(loader, shared, DefaultSpider) is DefaultSpider
    assert spidercls_for_request(loader, Request("http://www.first.test")).name == "first"


def test_warns_of_a_name_used_twice(package):
    write(package / "twin.py", source("first"))
    with pytest.warns(UserWarning, match=r"herd\.first\.Named, herd\.twin\.Named"):
        load()


def test_a_broken_module_stops_all_or_is_left_out(package):
    write(package / "broken.py", "import not_installed")
    with pytest.raises(ImportError, match="not_installed"):
        load()
    with pytest.warns(RuntimeWarning, match="herd.broken"):
        assert load(SPIDER_LOADER_WARN_ONLY=True).list() == ["first", "second"]


def test_a_missing_module_names_the_setting():
    with pytest.raises(ConfigurationError, match="SPIDER_MODULES"):
        load("nowhere.spiders")


def test_a_module_that_raises_anything_can_be_left_out(package):
    write(package / "broken.py", "1 / 0")
    with pytest.warns(RuntimeWarning, match="herd.broken.*ZeroDivisionError"):
        assert load(SPIDER_LOADER_WARN_ONLY=True).list() == ["first", "second"]
