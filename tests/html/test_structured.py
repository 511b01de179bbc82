import json

import pytest

from tests.support.misnested import response_to


def data(page):
    return response_to(page, "lxml").structured_data()


def block(text, kind="application/ld+json"):
    return f'<script type="{kind}">{text}</script>'


def test_a_tag_may_give_several_properties():
    page = """<meta property="og:title twitter:title" name=og:title content=a>
        <meta property=twitter:url name=og:url content=b>"""
    assert data(page)["opengraph"] == {"og:title": "a", "og:url": "b"}


def test_the_lines_of_a_property_do_not_run_together():
    page = "<div itemscope><div itemprop=at><p>Flat 1</p>2<!-- -->0 <b>M</b>ain<br>Ely</div>x</div>"
    assert data(page)["microdata"] == [{"at": "Flat 1 20 Main Ely"}]


def test_a_page_that_states_nothing():
    assert data("<p>a") == {"json-ld": [], "microdata": [], "opengraph": {}}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('[{"a": 1}, {"b": 2}, 3]', [{"a": 1}, {"b": 2}]),
        ('{"@graph": [{"a": 1}]}', [{"@graph": [{"a": 1}]}]),
        ('//<![CDATA[\n{"a": 1};\n//]]>', [{"a": 1}]),
        ('<!-- {"a": 1} -->', [{"a": 1}]),
        ('{"a": 1}\n{"b": NaN}', [{"a": 1}, {"b": None}]),
        ('{"a": ["x\n,]", ],}', [{"a": ["x\n,]"]}]),
        ('\ufeff{"a": 1}', [{"a": 1}]),
        (" ", []),
    ],
)
def test_json_ld_as_sites_write_it(text, expected, caplog):
    assert data(block(text, "Application/LD+JSON; charset=utf-8"))["json-ld"] == expected
    assert not caplog.records


@pytest.mark.parametrize(
    "broken", ['{"a": "b"c"}', '{"a', "[" * 100_000], ids=lambda text: text[:9]
)
def test_a_broken_block_costs_only_itself(broken, caplog):
    page = block('{"a": 1}') + block(broken) + block('{"b": 2}') + block("{}", "text/json")
    assert data(page)["json-ld"] == [{"a": 1}, {"b": 2}]
    assert "broken block of JSON-LD in http://a.test/" in caplog.text


def test_microdata():
    page = """<div itemscope itemtype=https://schema.org/Product itemid=/p itemref=more>
      <h1 itemprop="name title"> Green\n<b>tea</b></h1><img itemprop=image src=1.png>
      <img itemprop=image src=2.png><time itemprop=since datetime=2020>then</time>
      <p itemprop=offers itemscope><span itemprop=price content=4.5>£4.50</span></p>
      <p itemscope><i itemprop=name>Apart</i></p></div>
      <div id=more><p itemprop=brand itemscope><meta itemprop=name content=Leaf></p></div>"""
    assert data(page)["microdata"] == [
        {
            "@type": "https://schema.org/Product",
            "@id": "http://a.test/p",
            "name": "Green tea",
            "title": "Green tea",
            "image": ["http://a.test/1.png", "http://a.test/2.png"],
            "since": "2020",
            "offers": {"price": "4.5"},
            "brand": {"name": "Leaf"},
        },
        {"name": "Apart"},
    ]


def test_microdata_that_refers_to_itself_or_nests_without_end(caplog):
    loop = "<div itemscope><div id=a itemprop=x itemscope><p itemprop=y itemscope itemref=a>"
    assert data(loop)["microdata"] == [{"x": {"y": {}}}]
    deep = data("<div itemscope>" + "<div itemprop=x itemscope>" * 1500)
    assert json.dumps(deep).count('"x"') == 31
    assert "nests too deep" in caplog.text


def test_opengraph():
    page = """<meta property=og:title content=" Tea "><meta name=og:image content=a>
      <meta property=og:image content=b><meta property=article:tag content=c>
      <meta property=og:url><meta name=description content=d>"""
    assert data(page)["opengraph"] == {
        "og:title": "Tea",
        "og:image": ["a", "b"],
        "article:tag": "c",
    }
