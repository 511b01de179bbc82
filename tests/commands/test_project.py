from pathlib import Path

import pytest

from minicrawl.utils.project import data_path
from tests.support.cli import write

CONFIG = "# Café\n[settings]\ndefault = store.settings\n"


@pytest.mark.parametrize(
    "saved",
    [
        CONFIG.encode("utf-8-sig"),
        CONFIG.encode("utf-16"),
        CONFIG.encode("cp1252"),
        CONFIG.replace("\n", "\r\n").encode(),
        CONFIG.replace("\n", "\r").encode(),
        b"\n[Settings] \n\tDefault: 'store.settings'  ; 100% ours",
    ],
)
def test_the_config_as_people_save_it(command, project, saved):
    Path("minicrawl.cfg").write_bytes(saved)
    assert command("settings", "--get", "BOT_NAME").stdout == "store\n"


@pytest.mark.parametrize("text", ["", "default = store.settings", "[settings]\nstore.settings"])
def test_a_config_without_settings_says_what_it_needs(refusal, project, text):
    Path("minicrawl.cfg").write_text(text)
    message = refusal("list")
    assert "minicrawl.cfg" in message and "default = myproject.settings" in message


def test_scrapy_cfg_marks_a_project_too(command, project):
    Path("minicrawl.cfg").rename("scrapy.cfg")
    assert command("settings", "--get", "BOT_NAME").stdout == "store\n"
    assert data_path("cache") == str(project.with_name(".scrapy") / "cache")


@pytest.mark.parametrize("prefix", ["MINICRAWL", "SCRAPY"])
def test_the_environment_picks_the_settings(command, refusal, project, monkeypatch, prefix):
    write(project / "other.py", "BOT_NAME = 'other'")
    Path("minicrawl.cfg").write_text(f"{CONFIG}second = store.other", "utf-8")
    monkeypatch.setenv(f"{prefix}_PROJECT", "second")
    assert command("settings", "--get", "BOT_NAME").stdout == "other\n"
    monkeypatch.setenv(f"{prefix}_SETTINGS_MODULE", "store.settings")
    assert command("settings", "--get", "BOT_NAME").stdout == "store\n"
    monkeypatch.setenv(f"{prefix}_SETTINGS_MODULE", "store.missing")
    assert f"{prefix}_SETTINGS_MODULE" in refusal("list")


def test_data_path(project, tmp_path):
    assert Path(data_path("cache", createdir=True)).samefile(tmp_path / ".minicrawl/cache")
    assert data_path(tmp_path / "elsewhere") == str(tmp_path / "elsewhere")
