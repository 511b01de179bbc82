import pytest

from tests.support.cli import write


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_new_project_is_polite(command, tmp_path, monkeypatch):
    assert "cd my_store" in command("startproject", "my_store").stdout
    monkeypatch.chdir(tmp_path / "my_store" / "my_store" / "spiders")
    assert command("settings", "--getbool", "ROBOTSTXT_OBEY").stdout == "True\n"
    assert float(command("settings", "--getfloat", "DOWNLOAD_DELAY").stdout) > 0
    assert "MyStorePipeline" in command("settings", "--get", "ITEM_PIPELINES").stdout


def test_a_folder_with_other_files_can_hold_the_project(command, tmp_path):
    notes = write(tmp_path / "my work" / "notes.txt", "mine")
    assert "cd 'my work'" in command("startproject", "store", "my work").stdout
    assert (tmp_path / "my work" / "store" / "settings.py").is_file()
    assert notes.read_text() == "mine"


@pytest.mark.parametrize(
    "name",
    ["my-store", "1st", "_1", "a b", "class", "../up", "", "json", "minicrawl", "scrapy", "zope"],
)
def test_a_name_that_cannot_be_imported_is_refused(refusal, tmp_path, name):
    assert repr(name) in refusal("startproject", name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "existing",
    [
        "store",
        "store/minicrawl.cfg",
        "store/scrapy.cfg",
        "store/store/settings.py",
        "store/__init__.py",
    ],
)
def test_nothing_is_overwritten(refusal, tmp_path, existing):
    write(tmp_path / existing, "mine")
    before = contents(tmp_path)
    assert "Choose another" in refusal("startproject", "store")
    assert contents(tmp_path) == before


def test_a_folder_that_cannot_be_made_is_named(command, tmp_path):
    write(tmp_path / "file", "")
    result = command("startproject", "store", "file/below")
    assert result.returncode == 1
    assert result.stderr == "minicrawl: Cannot use file/below: Not a directory.\n"


def test_own_templates(command, refusal, tmp_path):
    write(tmp_path / "own/project/module/about.py.tmpl", "NAME = '$ProjectName'")
    write(tmp_path / "own/project/README", "costs $5")
    command("startproject", "my_store", "-s", "TEMPLATES_DIR=own")
    assert (tmp_path / "my_store/my_store/about.py").read_text() == "NAME = 'MyStore'"
    assert (tmp_path / "my_store/README").read_text() == "costs $5"
    assert "README exists" in refusal("startproject", "b", "my_store", "-s", "TEMPLATES_DIR=own")

    write(tmp_path / "own/project/wrong.tmpl", "$unknown")
    assert "wrong.tmpl" in refusal("startproject", "other", "-s", "TEMPLATES_DIR=own")
    assert not (tmp_path / "other").exists()
    assert "TEMPLATES_DIR" in refusal("startproject", "other", "-s", "TEMPLATES_DIR=missing")
