import copy
import pickle

import pytest

from minicrawl.http import Headers

PAIRS = [(b"x-b", b"1"), (b"x-b", b"2"), (b"ETag", b"3"), (b"Accept", b"4")]


def test_lookups_ignore_case_and_type():
    headers = Headers.from_pairs(PAIRS)
    assert headers["X-B"] == headers.get(b"x-b") == b"2"
    assert headers.getlist("X-b") == [b"1", b"2"]
    assert headers.get("absent", "x") == b"x"
    assert list(headers) == [b"X-B", b"Etag", b"Accept"]
    assert headers.to_unicode_dict()["x-b"] == "1,2"
    assert headers.pop("ETAG") == [b"3"]
    assert "etag" not in headers


@pytest.mark.parametrize(
    "clone", [Headers, Headers.copy, copy.deepcopy, lambda h: pickle.loads(pickle.dumps(h))]
)
def test_copies_keep_case_and_order_and_share_nothing(clone):
    original = Headers(PAIRS)
    twin = clone(original)
    original.appendlist("x-b", "5")
    original["etag"] = "6"
    assert twin.to_pairs() == PAIRS


def test_the_last_spelling_is_sent_and_a_default_changes_nothing():
    headers = Headers({"user-agent": "a", "DNT": 1})
    headers.setdefault("User-Agent", "b")
    headers["Dnt"] = 0
    assert headers.to_pairs() == [(b"user-agent", b"a"), (b"Dnt", b"0")]


def test_none_holds_a_place_and_sends_nothing():
    headers = Headers({"Referer": None})
    headers.setdefault("Referer", b"a")
    assert (headers["Referer"], headers.to_pairs()) == (None, [])


def test_other_types_are_refused():
    with pytest.raises(TypeError, match="float"):
        Headers({"A": 1.5})
