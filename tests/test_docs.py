"""The manual's steps and example files, run as a reader would."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.support import cli

DOCS = Path(__file__).parent.parent / "docs"
SHOP = "http://127.0.0.1:8750/"


@pytest.fixture
def shop_url(tmp_path):
    with cli.start("demo", "--serve", "--port", 0, cwd=tmp_path) as server:
        try:
            yield re.search(r"http://\S+/", server.stdout.readline())[0]
        finally:
            server.kill()


def test_the_tutorial(shop_url, tmp_path):
    text = (DOCS / "tutorial.md").read_text("utf-8").replace(SHOP, shop_url)
    serve, *blocks = re.findall(r"^```(\S+) ?(\S*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert serve[2] == "minicrawl demo --serve\n"
    folder, counts = tmp_path, []
    for kind, argument, body in blocks:
        if kind == "bash":
            for program, *words in map(shlex.split, body.splitlines()):
                if program == "cd":
                    folder /= words[0]
                else:
                    result = cli.run(*words, "-s", "DOWNLOAD_DELAY=0", cwd=folder)
                    assert result.returncode == 0, result.stderr
        elif kind == "json":
            items = json.loads((folder / "teas.json").read_bytes())
            assert json.loads(body) in items
            counts.append(len(items))
        elif kind == "{literalinclude}":
            source = (DOCS / argument).read_text("utf-8").replace(SHOP, shop_url)
            cli.write(folder / body.split()[-1], source)
        else:
            caption, _, addition = body.partition("\n")
            with (folder / caption.split()[-1]).open("a") as file:
                file.write(addition)
    assert counts == [1, 9, 8]
    assert "Gyokuro is sold out" in result.stderr


def test_the_example_command(site, tmp_path):
    cli.write(tmp_path / "minicrawl.cfg", "[settings]\ndefault = config")
    cli.write(tmp_path / "config.py", "COMMANDS_MODULE = 'tools'\nSPIDER_MODULES = ['herd']")
    cli.write(tmp_path / "tools/crawlall.py", (DOCS / "examples/crawlall.py").read_text())
    for name in "ab":
        site[f"/{name}"] = "page"
        spider = f"""
            import minicrawl

            class Spider(minicrawl.Spider):
                name = "{name}"
                start_urls = ["{site.url(f"/{name}")}"]

                def parse(self, response):
                    pass
        """
        cli.write(tmp_path / f"herd/{name}.py", spider)
    assert cli.run("crawlall", cwd=tmp_path).returncode == 0
    assert sorted(site.targets) == ["/a", "/b"]
