import pytest

from minicrawl.crawler import Crawler
from minicrawl.exceptions import ConfigurationError
from minicrawl.settings import Settings
from tests.support.crawling import spider


def test_a_value_gives_way_only_to_the_same_or_a_higher_priority():
    settings = Settings({"A": "project", "B": "project"})
    settings.set("B", "cmdline", "cmdline")
    crawler = Crawler(spider(custom_settings={"A": "spider", "B": "spider"}), settings)
    assert (crawler.settings["A"], crawler.settings["B"]) == ("spider", "cmdline")
    assert settings["A"] == "project"


@pytest.mark.parametrize(
    ("getter", "text", "value"),
    [
        ("getbool", "False", False),
        ("getbool", "1", True),
        ("getint", "3", 3),
        ("getfloat", "0.5", 0.5),
        ("getlist", "a,b", ["a", "b"]),
        ("getdict", '{"a": 1}', {"a": 1}),
        ("getdictorlist", "a,b", ["a", "b"]),
    ],
)
def test_text_from_the_command_line_is_converted(getter, text, value):
    assert getattr(Settings({"NAME": text}), getter)("NAME") == value


@pytest.mark.parametrize("getter", ["getbool", "getint", "getfloat", "getdict"])
def test_a_wrong_type_names_the_setting(getter):
    with pytest.raises(ConfigurationError, match=r"NAME must be .*, not 'many'"):
        getattr(Settings({"NAME": "many"}), getter)("NAME")


def test_a_copy_shares_no_list_and_a_frozen_one_refuses_changes():
    settings = Settings({"NAME": [1]})
    frozen = settings.frozencopy()
    settings["NAME"].append(2)
    assert frozen["NAME"] == [1]
    with pytest.raises(TypeError, match="custom_settings"):
        frozen["NAME"] = []
