import sqlite3
from contextlib import closing

import pytest

from tests.support import cli, programs

ADVICE = "Set TWISTED_REACTOR = None"
SETUP = """
    import django, django.conf

    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.sqlite"}
    django.conf.settings.configure(DATABASES={"default": database})
    django.setup()
"""


@pytest.fixture
def saved(project):
    """A function that gives the names which the project's pipelines have saved."""
    project["pipelines.py"] = """
        from asgiref.sync import sync_to_async
        from django.db import models

        class Tea(models.Model):
            name = models.TextField()

            class Meta:
                app_label = "shop"

        class Save:
            def process_item(self, item):
                Tea.objects.create(**item)
                return item

        class Empty(Save):
            def open_spider(self):
                Tea.objects.all().delete()

        class SaveAside:
            async def process_item(self, item):
                await sync_to_async(Tea.objects.create)(**item)
                return item
    """
    with closing(sqlite3.connect(project.folder / "shop.sqlite")) as database:
        database.execute("CREATE TABLE shop_tea (id INTEGER PRIMARY KEY, name TEXT)")
        yield lambda: sorted(name for [name] in database.execute("SELECT name FROM shop_tea"))


@pytest.mark.parametrize("pipeline", ["Save", "Empty"])
def test_a_command_names_the_setting_and_it_mends_the_crawl(project, catalogue, saved, pipeline):
    pipelines = {f"shop.pipelines.{pipeline}": 1}
    project.configure(SETUP, ITEM_PIPELINES=pipelines)
    refused = project.run("crawl", "teas")
    assert (refused.returncode, saved()) == (1, [])
    assert ADVICE in refused.stderr

    project.configure(SETUP, ITEM_PIPELINES=pipelines, TWISTED_REACTOR=None)
    project.crawl("teas")
    assert saved() == ["a", "b", "c"]


def test_a_script_is_told_too(project, catalogue, saved):
    project.configure(SETUP, ITEM_PIPELINES={"shop.pipelines.Save": 1}, LOG_ENABLED=False)

    def crawl(settings):
        source = f"import minicrawl; list(minicrawl.crawl('teas', {settings}))"
        cli.write(project.folder / "script.py", source)
        return programs.run(*programs.EXEC, "python", "script.py", cwd=project.folder)

    assert ADVICE in crawl({}).stderr
    assert crawl({"TWISTED_REACTOR": None, "WORKERS": 2}).returncode == 0
    assert saved() == ["a", "b", "c"]


def test_the_way_that_keeps_asyncio(project, catalogue, saved):
    project.configure(SETUP, ITEM_PIPELINES={"shop.pipelines.SaveAside": 1})
    project.crawl("teas")
    assert saved() == ["a", "b", "c"]
