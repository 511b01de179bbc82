import io
import os
import signal
import sys
from functools import partial

import pytest
from scrapy.exceptions import ScrapyDeprecationWarning
from scrapy.settings import Settings
from scrapy.utils import conf, display, misc, ossignal, project, python, url, versions
from scrapy.utils.decorators import deprecated


def brew(leaves, minutes=3, *, lid=True):
    return leaves


def test_parameters_of_a_function():
    assert python.get_func_args(brew) == ["leaves", "minutes", "lid"]
    assert python.get_func_args(partial(brew, "green", lid=False)) == ["minutes"]
    assert python.get_func_args(lambda self, cup: None, stripself=True) == ["cup"]
    assert python.get_spec(brew) == (["leaves"], {"minutes": 3})
    assert python.global_object_name(obj=brew).endswith("test_helpers.brew")


@pytest.mark.parametrize(("data", "expected"), [(b"a\t\r\n\0\xff", True), (b"a\x1b", False)])
def test_text_is_told_from_binary(data, expected):
    assert python.binary_is_text(data) is expected


def test_the_last_match_is_found_far_from_the_end():
    assert python.re_rsearch("a+", "baab aaa" + "." * 3000, chunk_size=1) == (5, 8)
    assert python.re_rsearch("z", "a") is None


def test_a_memoized_method_runs_once_for_each_object():
    class Cup:
        @python.memoizemethod_noargs
        def saucer(self):
            return object()

    cup = Cup()
    assert cup.saucer() is cup.saucer() is not Cup().saucer()


def test_equal_attributes():
    lists = (["real"], ["real", str], ["absent"], [])
    assert [python.equal_attributes(1, 1.0, each) for each in lists] == [True, False, False, False]


def test_a_deprecated_function_warns_and_works():
    with pytest.warns(ScrapyDeprecationWarning, match="brew.*steep"):
        assert deprecated("steep")(brew)("green") == "green"
    with pytest.warns(ScrapyDeprecationWarning, match="brew"):
        deprecated(brew)("green")


def test_nofollow_is_a_word_of_rel():
    rels = (None, "ugc,nofollow", "nofollow ugc", "nofollowing")
    assert list(map(misc.rel_has_nofollow, rels)) == [False, True, True, False]


def test_the_environment_is_put_back(monkeypatch):
    monkeypatch.setenv("TEA", "green")
    with misc.set_environ(TEA="black", CUP="tall"):
        assert (os.environ["TEA"], os.environ["CUP"]) == ("black", "tall")
    assert (os.environ["TEA"], os.environ.get("CUP")) == ("green", None)


def test_a_generator_that_returns_something_is_noticed():
    def loses():
        yield 1
        return 2

    def keeps():
        def inner():
            return 2

        yield inner
        return

    found = [misc.is_generator_with_return_value(each) for each in (loses, keeps, brew)]
    assert found == [True, False, False]


def test_components_are_converted_and_ordered():
    assert conf.build_component_list({"a": 3, "b": 2, "c": None}, convert=str.upper) == ["B", "A"]
    with pytest.raises(ValueError, match="'A'"):
        conf.build_component_list({"a": 1, "A": 2}, convert=str.upper)


def test_older_forms_of_lists_and_feeds():
    assert conf.build_component_list({"a": 1, "b": 2}, {"a": None, "c": 0}) == ["c", "b"]
    assert conf.feed_process_params_from_cli(Settings(), ["a"], "json") == {"a": {"format": "json"}}


def test_a_feed_gets_the_settings_that_it_does_not_override():
    settings = Settings({"FEED_EXPORT_FIELDS": "a,b", "FEED_EXPORT_ENCODING": "ascii"})
    feed = conf.feed_complete_default_values_from_settings({"indent": 3}, settings)
    assert (feed["indent"], feed["fields"], feed["encoding"]) == (3, ["a", "b"], "ascii")


def test_init_env_names_the_settings_and_extends_the_path(tmp_path, monkeypatch):
    (tmp_path / "scrapy.cfg").write_text("[settings]\ndefault = shop.settings\nb = shop.b\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(sys, "path", list(sys.path))
    conf.init_env("b")
    assert (os.environ["SCRAPY_SETTINGS_MODULE"], sys.path[-1]) == ("shop.b", str(tmp_path))
    assert conf.get_sources()[-1] == str(tmp_path / "scrapy.cfg")
    assert not conf.get_config(use_closest=False).has_section("settings")


def test_projects_are_found_below_a_folder(tmp_path):
    for folder in ("a", "a/inner", "b/c", ".hidden", "env/d", "old"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "scrapy.cfg").touch()
    (tmp_path / "env/pyvenv.cfg").touch()

    def found(**options):
        return sorted(each.name for each in project.find_projects(tmp_path, **options))

    assert found(ignored_dirs=["old"]) == ["a", "c"]
    assert found(max_depth=1) == ["a", "old"]


def test_shutdown_handlers_can_leave_anothers_ctrl_c_alone():
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        signal.signal(signal.SIGINT, print)
        ossignal.install_shutdown_handlers(brew, override_sigint=False)
        assert list(map(signal.getsignal, before)) == [print, brew]
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    assert ossignal.signal_names[signal.SIGTERM] == "SIGTERM"


def test_an_ajax_fragment_becomes_a_query():
    assert url.escape_ajax("http://a.test/?b=1#!c=2").endswith("?b=1&_escaped_fragment_=c%3D2")
    assert url.escape_ajax("http://a.test/#top") == "http://a.test/#top"


def test_versions_by_name():
    found = dict(versions.get_versions(["Python", "parsel"]))
    assert found == {"Python": sys.version, "parsel": __import__("parsel").__version__}


def test_pretty_text_has_colours_only_on_a_terminal(monkeypatch):
    assert display.pformat({"a": 1}) == "{'a': 1}"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "\x1b[" in display.pformat({"a": 1})
    assert display.pformat({"a": 1}, colorize=False) == "{'a': 1}"


def test_a_console_runs_in_the_namespace(monkeypatch):
    from scrapy.utils.console import start_python_console

    monkeypatch.setattr(sys, "stdin", io.StringIO("cups.append(2)\n"))
    cups = []
    start_python_console({"cups": cups}, shells=["absent", "python"])
    assert cups == [2]
