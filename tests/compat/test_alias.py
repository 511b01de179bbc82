import logging
import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

import minicrawl
from tests.support import cli
from tests.support.crawling import crawl, spider
from tests.support.projects import ScrapyProject
from tests.support.site import Reply

ROOT = Path(minicrawl.__file__).parent.parent


def python(folder, *words):
    """Run Python with the folder on its path, where it can stand for an installed package."""
    env = {**os.environ, "PYTHONPATH": os.pathsep.join([str(folder), str(ROOT)])}
    command = [sys.executable, *map(dedent, words)]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def test_importing_minicrawl_changes_nothing(tmp_path):
    script = """
        import sys
        import minicrawl.compat, minicrawl.compat.pytest_plugin, minicrawl.crawler
        print([each for each in sys.meta_path if "Alias" in repr(each)], "scrapy" in sys.modules)
    """
    assert python(tmp_path, "-c", script).stdout == "[] False\n"
    assert not (ROOT / "scrapy").exists()


@pytest.mark.parametrize("first", ["scrapy", "itemadapter", "minicrawl.item"])
@pytest.mark.parametrize("before", ["pass", "import itemadapter"])
def test_the_alias_hides_an_installed_scrapy_in_any_order_of_imports(tmp_path, before, first):
    cli.write(tmp_path / "scrapy/__init__.py", "from scrapy import item\nRequest = 'theirs'")
    cli.write(tmp_path / "scrapy/item.py", "class Item: pass")
    script = f"""
        {before}
        from minicrawl.compat import install
        install()
        import {first}
        import itemadapter, minicrawl, scrapy
        print(scrapy.Request is minicrawl.Request, itemadapter.is_item(scrapy.item.Item()))
    """
    result = python(tmp_path, "-c", script)
    assert (result.stdout, result.stderr) == ("True True\n", "")


def test_the_pytest_option_works_before_conftest_is_read(tmp_path):
    cli.write(tmp_path / "conftest.py", "import scrapy")
    test = """
        from scrapy.utils.test import get_crawler

        def test_it():
            assert get_crawler().settings["BOT_NAME"] == "minicrawl"
    """
    cli.write(tmp_path / "test_own.py", test)
    plugin = ["--disable-plugin-autoload", "-p", "minicrawl.compat.pytest_plugin"]
    assert "1 passed" in python(tmp_path, "-m", "pytest", *plugin, "--scrapy-alias").stdout


async def test_a_path_in_the_settings_disables_our_component(site):
    site["/"] = Reply(status=500)
    off = {"scrapy.downloadermiddlewares.retry.RetryMiddleware": None}
    await crawl(spider(start_urls=[site.url()]), {"DOWNLOADER_MIDDLEWARES": off})
    assert site.targets == ["/"]


async def test_a_console_and_its_settings_are_ignored_with_a_note(caplog):
    console = {"scrapy.extensions.telnet.TelnetConsole": 0}
    settings = {"EXTENSIONS": console, "TELNETCONSOLE_PORT": [1], "TELNETCONSOLE_ENABLED": False}
    assert (await crawl(spider(), settings)).stats["finish_reason"] == "finished"
    assert "TelnetConsole is off: minicrawl has no console" in caplog.text
    assert "ignores the setting TELNETCONSOLE_PORT" in caplog.text
    assert "TELNETCONSOLE_ENABLED" not in caplog.text


@pytest.mark.parametrize(
    "name", ["core.scraper", "dupefilters", "downloadermiddlewares.redirect", "pipelines.files"]
)
def test_scrapys_loggers_are_ours(name):
    assert logging.getLogger(f"scrapy.{name}") is logging.getLogger(f"minicrawl.{name}")


def test_a_spider_file_that_imports_scrapy_runs_without_a_project(site, tmp_path):
    site["/"] = "<h1>tea</h1>"
    source = f"""
        import scrapy

        class One(scrapy.Spider):
            name = "one"
            start_urls = ["{site.url()}"]

            def parse(self, response):
                yield {{"name": response.css("h1::text").get()}}
    """
    cli.write(tmp_path / "one.py", source)
    assert cli.run("runspider", "one.py", "-o", "-", cwd=tmp_path).stdout == '{"name": "tea"}\n'


def test_a_project_with_an_add_on_a_loader_and_a_command(tmp_path):
    project = ScrapyProject(tmp_path)
    project.configure(
        SPIDER_MODULES=[],
        ADDONS={"shop.parts.Addon": 0},
        SPIDER_LOADER_CLASS="shop.parts.Loader",
        COMMANDS_MODULE="shop.commands",
    )
    project["parts.py"] = """
        from scrapy.interfaces import ISpiderLoader
        from scrapy.spiderloader import SpiderLoader
        from zope.interface import implementer

        class Addon:
            @classmethod
            def update_pre_crawler_settings(cls, settings):
                settings.add_to_list("SPIDER_MODULES", "shop.spiders")

        @implementer(ISpiderLoader)
        class Loader(SpiderLoader):
            def load(self, name):
                return super().load(name.lower())
    """
    project["spiders/one.py"] = """
        import scrapy

        class One(scrapy.Spider):
            name = "one"

            async def start(self):
                yield {"tea": self.tea}
    """
    project["commands/__init__.py"] = ""
    project["commands/shout.py"] = """
        from scrapy.commands import BaseRunSpiderCommand

        class Command(BaseRunSpiderCommand):
            def run(self, args, opts):
                self.crawler_process.crawl(args[0].upper(), **opts.spargs)
                self.crawler_process.start()
    """
    assert project.run("shout", "one", "-a", "tea=green", "-o", "-").stdout == '{"tea": "green"}\n'
