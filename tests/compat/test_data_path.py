from pathlib import Path

import pytest
from scrapy.utils.project import data_path


@pytest.mark.parametrize(
    ("kept", "folder"),
    [
        ([], ".minicrawl"),
        ([".scrapy/seen"], ".scrapy"),
        ([".scrapy/seen", ".minicrawl/httpcache"], ".scrapy"),
        ([".scrapy/seen", ".minicrawl/seen"], ".minicrawl"),
        ([".scrapy/other"], ".minicrawl"),
    ],
)
def test_outside_a_project_state_is_found_where_it_was_kept(tmp_path, monkeypatch, kept, folder):
    monkeypatch.chdir(tmp_path)
    for each in kept:
        Path(each).mkdir(parents=True)
    assert Path(data_path("seen/teas.db")) == Path(folder, "seen/teas.db")
