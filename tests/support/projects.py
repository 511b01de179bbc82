"""A project written for Scrapy, run by the ``minicrawl`` program."""

import json
from textwrap import dedent

from tests.support import cli


class ScrapyProject:
    """The package is ``shop``. ``project["spiders/a.py"] = source`` writes one of its modules."""

    def __init__(self, folder):
        self.folder = folder
        cli.write(folder / "scrapy.cfg", "[settings]\ndefault = shop.settings\n")
        self["__init__.py"] = self["spiders/__init__.py"] = ""
        self.configure()

    def __setitem__(self, name, source):
        cli.write(self.folder / "shop" / name, source)

    def configure(self, source="", **settings):
        values = {"SPIDER_MODULES": ["shop.spiders"], **settings}
        lines = [f"{name} = {value!r}" for name, value in values.items()]
        self["settings.py"] = "\n".join([*lines, dedent(source)])

    def run(self, *words):
        return cli.run(*words, cwd=self.folder, env={"PYTHONDONTWRITEBYTECODE": "1"})

    def crawl(self, spider, *words):
        """The items of a crawl that must succeed. Its log is kept as ``log``."""
        result = self.run("crawl", spider, "-o", "-", *words)
        self.log = result.stderr
        assert result.returncode == 0, result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]
