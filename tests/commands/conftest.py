import os
import sys
from types import SimpleNamespace

import pytest

from minicrawl.cmdline import execute


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run a command that does not crawl in this process, which is far quicker than a new one."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(("SCRAPY_", "MINICRAWL_"))]:
        monkeypatch.delenv(name)

    def run(*words):
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as exit:
            patch.setattr(sys, "path", list(sys.path))
            patch.setattr(sys, "dont_write_bytecode", True)
            execute(["minicrawl", *words])
        for name in [name for name, each in sys.modules.items() if str(tmp_path) in repr(each)]:
            del sys.modules[name]
        sys.path_importer_cache.clear()
        stdout, stderr = capsys.readouterr()
        return SimpleNamespace(returncode=exit.value.code, stdout=stdout, stderr=stderr)

    return run


@pytest.fixture
def refusal(command):
    """The message of a command that must be refused as wrong usage."""

    def run(*words):
        result = command(*words)
        assert (result.returncode, result.stdout) == (2, "")
        assert result.stderr.count("minicrawl: ") == 1
        assert "Traceback" not in result.stderr
        return result.stderr

    return run


@pytest.fixture
def project(command, tmp_path):
    """A new project called `store` in the current folder; this is its package."""
    assert command("startproject", "store", ".").returncode == 0
    return tmp_path / "store"
