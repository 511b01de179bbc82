import pytest

from minicrawl.settings import Settings
from minicrawl.utils.conf import arglist_to_dict, build_component_list, feed_process_params_from_cli


@pytest.mark.parametrize(
    ("word", "uri", "format"),
    [
        ("a.json", "a.json", "json"),
        ("A.CSV", "A.CSV", "csv"),
        ("a.txt:csv", "a.txt", "csv"),
        ("12:30.xml", "12:30.xml", "xml"),
        ("C:\\a.jl", "C:\\a.jl", "jl"),
        ("s3://bucket/%(name)s.json", "s3://bucket/%(name)s.json", "json"),
        ("-", "stdout:", "jsonlines"),
        ("-:csv", "stdout:", "csv"),
    ],
)
def test_the_format_of_a_feed(word, uri, format):
    assert feed_process_params_from_cli(Settings(), [word]) == {uri: {"format": format}}


def test_feeds_join_those_of_the_settings():
    old = {"format": "json", "indent": 2, "overwrite": True}
    settings = Settings({"FEEDS": {"a.json": old, "b.json": old}})
    assert feed_process_params_from_cli(settings, ["a.json"], overwrite_output=["c.csv"]) == {
        "a.json": {**old, "overwrite": False},
        "b.json": old,
        "c.csv": {"format": "csv", "overwrite": True},
    }


def test_helpers_for_own_commands():
    assert arglist_to_dict(["a=b=c", "d="]) == {"a": "b=c", "d": ""}
    assert build_component_list({"a": 3, "b": None, "c": 1}) == ["c", "a"]
