import gzip

import pytest

from minicrawl import Field, Item, Request
from minicrawl.exceptions import NotSupported
from minicrawl.http import Response
from minicrawl.utils import trackref
from minicrawl.utils.datatypes import CaseInsensitiveDict
from minicrawl.utils.gz import gunzip, gzip_magic_number
from minicrawl.utils.misc import arg_to_iter, walk_modules
from minicrawl.utils.project import data_path, project_data_dir
from minicrawl.utils.python import is_listlike, to_bytes, to_unicode, unique, without_none_values


class Tea(Item):
    name = Field()


def test_between_text_and_bytes():
    assert (to_bytes("é"), to_bytes("é", "latin-1"), to_bytes(b"a")) == (b"\xc3\xa9", b"\xe9", b"a")
    assert (to_unicode(b"\xc3\xa9"), to_unicode("a")) == ("é", "a")
    assert to_unicode(b"\xff", errors="replace") == "\ufffd"


@pytest.mark.parametrize("convert", [to_bytes, to_unicode])
@pytest.mark.parametrize("value", [None, 1, bytearray(b"a")])
def test_other_types_are_not_converted(convert, value):
    with pytest.raises(TypeError, match=type(value).__name__):
        convert(value)


def test_collections():
    assert unique(["b", "a", "B"], key=str.lower) == ["b", "a"]
    assert without_none_values({"a": 0, "b": None}) == {"a": 0}
    assert without_none_values((0, None)) == (0,)
    assert [is_listlike(each) for each in ([], {}, "a", b"a", 1)] == [True, True] + [False] * 3


def test_arg_to_iter():
    for one in ("ab", b"ab", 0, {"a": 1}, Tea(name="a")):
        assert arg_to_iter(one) == [one]
    assert (arg_to_iter(None), arg_to_iter((1, 2))) == ([], (1, 2))


def test_a_dict_that_ignores_case():
    values = CaseInsensitiveDict({"Accept": 1})
    values["ACCEPT"] = 2
    assert dict(values) == {"ACCEPT": 2}
    assert values.pop("accept") == 2
    assert "Accept" not in values


def test_gzip():
    body = gzip.compress(b"tea")
    assert (gunzip(body), gunzip(b"")) == (b"tea", b"")
    for damaged in (b"tea", body[:10] + b"\xff" * 9):
        with pytest.raises(OSError, match="gzip"):
            gunzip(damaged)
    assert gzip_magic_number(Response("http://a.test/", body=body))
    assert not gzip_magic_number(Response("http://a.test/", body=b"tea"))


def test_walk_modules():
    names = [module.__name__ for module in walk_modules("minicrawl.utils")]
    assert names[0] == "minicrawl.utils"
    assert "minicrawl.utils.misc" in names


@pytest.mark.parametrize("program", ["minicrawl", "scrapy"])
def test_the_data_folder_is_named_after_the_projects_file(tmp_path, monkeypatch, program):
    (tmp_path / f"{program}.cfg").touch()
    (tmp_path / "inner").mkdir()
    monkeypatch.chdir(tmp_path / "inner")
    assert project_data_dir() == str(tmp_path / f".{program}")
    assert data_path("cache", createdir=True) == str(tmp_path / f".{program}/cache")
    assert (tmp_path / f".{program}/cache").is_dir()
    assert data_path(tmp_path / "own") == str(tmp_path / "own")


def test_live_objects_are_found_and_counted():
    class Kettle(trackref.object_ref):
        pass

    kettles, request = [Kettle(), Kettle()], Request("http://a.test/")
    assert trackref.get_oldest("Kettle") is kettles[0]
    assert ["Kettle", "2"] in map(str.split, trackref.format_live_refs().splitlines())
    assert request in trackref.iter_all("Request")
    with pytest.raises(NotSupported, match="iter_all"):
        trackref.get_oldest("Request")
    kettles.clear()
    assert trackref.get_oldest("Kettle") is None
