"""``minicrawl exec``."""

import os
import signal
import sys
import venv
from pathlib import Path

import pytest

import minicrawl
from tests.support import cli

ROOT = str(Path(minicrawl.__file__).parents[1])
WHOSE = "import scrapy; print(scrapy.Spider.__module__)"


@pytest.fixture
def execute(tmp_path):
    """``other`` is on PYTHONPATH, and holds another Scrapy."""
    cli.write(tmp_path / "other/scrapy/__init__.py", "class Spider: pass")

    def run(*words, path=(ROOT, "other")):
        env = {"PYTHONPATH": os.pathsep.join(path)}
        return cli.run("exec", "--", *words, cwd=tmp_path, env=env)

    return run


def test_the_alias_is_on_in_a_script_and_all_that_it_starts(execute, site, tmp_path):
    site["/"] = "page"
    cli.write(
        tmp_path / "one.py",
        f"""
        import scrapy

        class One(scrapy.Spider):
            name = "one"
            start_urls = ["{site.url()}"]

            def parse(self, response):
                print(response.text)
        """,
    )
    cli.write(
        tmp_path / "main.py",
        f"""
        import subprocess, sys
        {WHOSE}
        sys.stdout.flush()
        subprocess.run([sys.executable, "-c", "{WHOSE}"])
        subprocess.run(["scrapy", "runspider", "one.py"])
        subprocess.run([sys.executable, "-m", "scrapy", "version"])
        subprocess.run([sys.executable, "-m", "scrapy.cmdline", "version"])
        """,
    )
    done = execute(sys.executable, "main.py")
    version = f"minicrawl {minicrawl.__version__}"
    assert done.stdout.splitlines() == [*["minicrawl.spiders"] * 2, "page", version, version]


def test_words_and_status_pass_through_and_the_project_is_not_loaded(execute, tmp_path):
    cli.write(tmp_path / "scrapy.cfg", "[settings]\ndefault = missing")
    words = ["-h", "--", "-:json", "", "a b", "-s"]
    source = "import sys; print(sys.argv[1:], 'twisted' in sys.modules); sys.exit(7)"
    done = execute(sys.executable, "-c", source, *words)
    assert (done.returncode, done.stdout, done.stderr) == (7, f"{words} False\n", "")


def test_signals_reach_the_program_as_they_would_without_it(tmp_path):
    with cli.start("exec", "--", "sh", "-c", "echo; exec sleep 50", cwd=tmp_path) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGPIPE)  # Python itself ignores this one.
        assert cli.finish(process).returncode == -signal.SIGPIPE


def test_another_sitecustomize_runs_once_even_when_nested(execute, tmp_path):
    cli.write(tmp_path / "other/sitecustomize.py", "import os; os.write(2, b'ran;'); OWN = 1")
    source = f"import sitecustomize; print(sitecustomize.OWN); {WHOSE}"
    done = execute("scrapy", "exec", "--", sys.executable, "-c", source)
    assert done.stdout.split() == ["1", "minicrawl.spiders"]
    assert done.stderr == "ran;" * 3  # Once for each Python.


def test_a_python_without_minicrawl_runs_as_before_and_says_so_at_scrapy(execute, tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    quiet = execute("bare/bin/python", "-c", "print('fine')", path=["other"])
    assert (quiet.stdout, quiet.stderr) == ("fine\n", "")
    done = execute("bare/bin/python", "-c", WHOSE, path=["other"])
    assert done.stdout == "scrapy\n"
    assert "cannot import minicrawl" in done.stderr


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--"], 2, "after `--`"),
        (["python", "-s", "a.py"], 2, "after `--`"),
        (["--", "no-such-program"], 127, "Cannot run no-such-program"),
        (["--", "./a.py"], 126, "put `python` first"),
    ],
)
def test_a_command_that_cannot_run(tmp_path, words, status, message):
    cli.write(tmp_path / "a.py", "")
    done = cli.run("exec", *words, cwd=tmp_path)
    assert done.returncode == status
    assert message in done.stderr
