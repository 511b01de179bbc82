import json
import os
import pstats
import subprocess
import sys

import pytest

from minicrawl import __version__
from tests.support.cli import write

GREET = """
    from minicrawl.commands import ScrapyCommand

    class Greet(ScrapyCommand):
        requires_crawler_process = False
        default_settings = {"GREETING": "hello", "BOT_NAME": "nobody"}

        def short_desc(self):
            return "Say hello"

        def add_options(self, parser):
            super().add_options(parser)
            parser.add_argument("--mark")

        def run(self, args, opts):
            print(self.settings["GREETING"], self.settings["BOT_NAME"], *args, opts.mark)
            self.exitcode = 7
"""


def test_version_imports_almost_nothing():
    words = [sys.executable, "-X", "importtime", "-m", "minicrawl", "version"]
    result = subprocess.run(words, capture_output=True, text=True, check=True)
    assert result.stdout == f"minicrawl {__version__}\n"
    assert "minicrawl.cmdline" in result.stderr
    assert "twisted" not in result.stderr


def test_verbose_version(command):
    assert "\nTwisted " in command("version", "-v").stdout


@pytest.mark.parametrize("words", [[], ["-h"], ["help"]])
def test_the_list_of_commands(command, words):
    result = command(*words)
    assert result.returncode == 0
    assert "Create a spider" in result.stdout
    assert "Cannot be loaded" not in result.stdout


def test_help_needs_no_project(command):
    assert "--overwrite-output" in command("crawl", "-h").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("crwal", "Did you mean 'crawl'?"),
        ("--nolog", "Give a command"),
        ("crawl shop", "minicrawl startproject"),
        ("list", "only in a project"),
        ("startproject", "Give the project's name"),
        ("startproject a b c", "'c' is one argument too many"),
        ("startproject a --fast", "no option --fast"),
        ("genspider shop", "Give the site's URL"),
        ("settings", "which setting"),
        ("settings --get", "expected one argument"),
        ("settings --getint BOT_NAME", "BOT_NAME must be a whole number"),
        ("settings --get A -s A", "-s NAME=VALUE"),
        ("settings --get A -s FEEDS=x", "FEEDS must be a dict"),
        ("runspider a.py -a town", "-a NAME=VALUE"),
        ("runspider a.py -o items.txt", "csv, jl, json"),
        ("runspider a.py -o a.csv -O a.csv", "both -o and -O"),
    ],
)
def test_wrong_usage(refusal, words, message):
    assert message in refusal(*words.split())


def test_settings(command, project):
    assert command("settings", "--get", "BOT_NAME").stdout == "store\n"
    assert command("settings", "--get", "BOT_NAME", "-s", "BOT_NAME=a=b").stdout == "a=b\n"
    assert command("settings", "--getlist", "A", "-s", "A=x,y").stdout == "['x', 'y']\n"
    write(project / "settings.py", "from json import JSONDecoder\nEXTENSIONS = {JSONDecoder: 1}")
    printed = command("settings", "--get", "EXTENSIONS").stdout
    assert json.loads(printed) == {"json.decoder.JSONDecoder": 1}


def test_pidfile_and_profile(command, tmp_path):
    command("version", "--pidfile", "pid", "--profile", "profile")
    assert int((tmp_path / "pid").read_text()) == os.getpid()
    assert "run" in pstats.Stats(str(tmp_path / "profile")).get_stats_profile().func_profiles
    early = command("version", "--profile", "missing/profile")
    assert (early.returncode, early.stdout) == (1, "")


def test_a_projects_own_commands(command, refusal, project):
    write(project / "settings.py", "BOT_NAME = 'store'\nCOMMANDS_MODULE = 'store.commands'")
    write(project / "commands/greet.py", GREET)
    write(project / "commands/list.py", GREET)
    write(project / "commands/helpers.py", "")
    write(project / "commands/broken.py", "import not_installed")
    for name in ("greet", "list"):
        result = command(name, "and", "--mark", "!", "all")
        assert (result.returncode, result.stdout) == (7, "hello store and all !\n")
    listing = command().stdout
    assert "Say hello" in listing and "not_installed" in listing and "helpers" not in listing
    assert "no command 'helpers'" in refusal("helpers")


def test_an_installed_packages_command(command, tmp_path, monkeypatch):
    write(tmp_path / "lib/greeter.py", GREET)
    write(tmp_path / "lib/greeter-1.dist-info/METADATA", "Name: greeter\nVersion: 1")
    points = "[minicrawl.commands]\ngreet = greeter:Greet"
    write(tmp_path / "lib/greeter-1.dist-info/entry_points.txt", points)
    monkeypatch.syspath_prepend(tmp_path / "lib")
    assert command("greet").stdout == "hello nobody None\n"


@pytest.mark.parametrize(
    ("source", "error"),
    [("import not_installed", "ModuleNotFoundError"), ("def (", "SyntaxError"), ("1 / 0", "Zero")],
)
@pytest.mark.parametrize(("file", "status"), [("settings.py", 2), ("spiders/shop.py", 1)])
def test_a_broken_module_shows_only_the_users_lines(command, project, source, error, file, status):
    path = write(project / file, f"\n{source}\n")
    result = command("list")
    assert result.returncode == status
    assert error in result.stderr and path.name in result.stderr and "line 2" in result.stderr
    assert all(str(path) in line for line in result.stderr.splitlines() if 'File "' in line)
