"""The examples of the pages on the shell, on scripts and on testing."""

import re
import shlex
import subprocess
import sys

from tests.support import cli
from tests.test_docs import DOCS, SHOP, examples, shop_url  # noqa: F401 (fixtures)

# ruff: noqa: F811


def python(*words, cwd, **options):
    done = subprocess.run(
        [sys.executable, *words], cwd=cwd, capture_output=True, encoding="utf-8", **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_scripts(examples):
    teas = python("streaming_items.py", cwd=examples).splitlines()
    assert sorted(teas) == ["China Bìluóchūn", "China Keemun", "Kenya Milima"]
    assert python("streaming_async.py", cwd=examples) == "Dong Ding\n"


def test_the_tests(examples):
    python("test_recorded.py", cwd=examples)
    assert "3 passed" in python("-m", "pytest", "-q", cwd=examples)


def test_a_new_project_has_a_passing_test(tmp_path):
    assert cli.run("startproject", "store", ".", cwd=tmp_path).returncode == 0
    assert "1 passed" in python("-m", "pytest", "-q", "-p", "no:twisted", cwd=tmp_path)


def test_the_shell_from_a_callback(examples, shop_url):
    words = ("-m", "minicrawl", "runspider", "inspecting.py", "-O", "out.jl")
    shown = python(*words, cwd=examples, input="print(spider.name, response.url)\nexit()\n")
    assert f"prices {shop_url}page/1\n" in shown
    assert "€4.50" in (examples / "out.jl").read_text("utf-8")


def test_the_commands(examples, shop_url):
    text = (DOCS / "shell.md").read_text("utf-8").replace(SHOP, shop_url)
    shell, fetch, parse = (
        cli.run(*shlex.split(line), cwd=examples).stdout
        for line in re.findall(r"^(?:\$ )?minicrawl (.*)", text, re.MULTILINE)
    )
    assert shell == "€4.50\n"
    assert "< Location: /page/1\n" in fetch
    assert f"'\n{parse}```" in text
