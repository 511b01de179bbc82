import json
import sys
from collections import Counter, defaultdict, namedtuple
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from zoneinfo import ZoneInfo

import attrs
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from minicrawl import Field, FormRequest, Item, Request, Spider
from minicrawl._jobs.codec import Codec, Unstorable, is_flat
from minicrawl.http import JsonRequest


class Shop(Spider):
    name = "shop"

    def product(self, response):
        pass


class Product(Item):
    name = Field()


@dataclass(frozen=True)
class Offer:
    price: int


@attrs.define
class Review:
    stars: int


Point = namedtuple("Point", "x y")
Colour = Enum("Colour", "RED")
SPIDER = Shop()
CODEC = Codec(SPIDER)

keys = st.one_of(
    st.none(),
    st.integers(),
    st.floats(allow_nan=False),
    st.sampled_from(["$", "v", "\ud800"]),
    st.text(),
    st.binary(),
    st.dates(),
    st.datetimes(),
    st.timedeltas(),
    st.decimals(allow_nan=False),
    st.uuids(),
)
values = st.recursive(
    keys | st.sets(keys),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(keys, inner),
    max_leaves=8,
)


@given(values)
def test_plain_values_come_back_as_they_were(value):
    again = CODEC.loads(CODEC.dumps(value))
    assert (again, type(again)) == (value, type(value))


@pytest.mark.parametrize(
    "value",
    [
        Product(name=b"tea"),
        Offer(3),
        Review(5),
        Point(1, 2),
        Colour.RED,
        Counter("aab"),
        defaultdict(list, a=[1]),
        datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris")),
    ],
    ids=lambda value: type(value).__name__,
)
def test_items_and_their_kin_keep_their_class(value):
    assert repr(CODEC.loads(CODEC.dumps(value))) == repr(value)


@pytest.mark.parametrize(
    "request_",
    [
        Request("http://a.test/é", SPIDER.product, errback=SPIDER.product, priority=-3),
        Request("http://a.test/", headers={"x-LOW": [b"\xff", "2"]}, cookies={"a": "1"}),
        Request("http://a.test/é", encoding="latin-1", flags=["f"], dont_filter=True),
        FormRequest("http://a.test/", formdata={"q": "é"}),
        JsonRequest("http://a.test/", data={"q": 1}, dumps_kwargs={"indent": 1}),
    ],
)
def test_a_request_comes_back_whole(request_):
    again = CODEC.loads(CODEC.dumps(request_))
    assert type(again) is type(request_)
    assert again.to_dict(spider=SPIDER) == request_.to_dict(spider=SPIDER)


def test_what_cannot_be_stored_is_named():
    with pytest.raises(Unstorable, match="object of type range"):
        CODEC.dumps({"pages": range(3)})


@pytest.mark.parametrize("name", ["subprocess:Popen", "os:system", "antigravity:geohash"])
@pytest.mark.parametrize("kind", ["item", "enum", "namedtuple"])
def test_stored_text_cannot_choose_code_to_run(kind, name):
    with pytest.raises(ValueError, match="class"):
        CODEC.loads(json.dumps({"$": kind, "v": [name, []]}))


@pytest.mark.parametrize("name", ["this.s", "subprocess.Popen", "no-referrer,this.s"])
def test_a_stored_referrer_policy_imports_nothing(name):
    meta = {"referrer_policy": name}
    for fields in ({"meta": meta}, {"extra": {"_meta": meta}}):
        with pytest.raises(ValueError, match="There is no class"):
            CODEC.loads(json.dumps({"$": "request", "v": {"url": "http://a.test/", **fields}}))
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    "name", ["origin", "minicrawl.spidermiddlewares.referrerpolicies.OriginPolicy"]
)
def test_a_known_referrer_policy_is_kept(name):
    request = Request("http://a.test/", meta={"referrer_policy": name})
    assert CODEC.loads(CODEC.dumps(request)).meta == request.meta


@given(
    st.dictionaries(st.text(), st.none() | st.booleans() | st.integers() | st.text()),
    st.dictionaries(st.sampled_from(["Referer", "x-ANY"]), st.lists(st.binary(), max_size=2)),
    st.integers(-3, 3),
    st.booleans(),
)
def test_the_short_way_for_a_flat_request_gives_the_same(meta, headers, priority, dont_filter):
    spider = Spider("s")
    options = {"meta": meta, "headers": headers, "priority": priority, "dont_filter": dont_filter}
    request = Request('https://shop.example/é?q="', spider.parse, errback=spider.log, **options)
    assume(is_flat(request))
    codec = Codec(spider)
    assert json.loads(codec.dumps_flat(request)) == json.loads(codec.dumps(request))
