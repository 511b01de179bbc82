"""The tree's queries are made cheaper, and still give what parsel gives."""

import operator
import random

import parsel
import pytest
from itemadapter import ItemAdapter

from minicrawl._selecting.queries import xpath_query
from minicrawl.http import HtmlResponse
from minicrawl.selector import SelectorList
from tests.support.fuzzer import URL, Oracle, made_up_callback, made_up_page

PAGE = "<meta a=1><meta b=2><div><div>in</div>out</div><p class='x y'>a1<p class=xy>b2<p class=x>c"


def response():
    return HtmlResponse(URL, body=PAGE, encoding="utf-8")


def described(value):
    if isinstance(value, list | tuple):
        return [described(each) for each in value]
    return repr(value)


def test_made_up_queries_give_parsels_answers():
    chance = random.Random(1)
    for _ in range(30):
        steps = made_up_callback(chance, can_scan=False)
        for body, encoding in (made_up_page(chance) for _ in range(10)):
            ours = HtmlResponse(URL, body=body, encoding=encoding)
            oracle = Oracle.of(body, encoding)
            for name, step in steps.items():
                assert step(ours) == step(oracle), (name, body)


@pytest.mark.parametrize("query", ["meta::attr(b)", "div::text", "p.x::text", "meta::attr(c)"])
def test_the_first_value_is_the_first_of_all(query):
    expected = parsel.Selector(text=PAGE).css(query)
    assert response().css(query).get() == expected.get()


@pytest.mark.parametrize(
    "use",
    [
        *(list, tuple, len, bool, repr, lambda found: list(reversed(found))),
        lambda found: (found[0], found[1:], isinstance(found[1:], parsel.SelectorList)),
        lambda found: ([None] + found, found + [None], found * 2, 2 * found),  # noqa: RUF005
        lambda found: operator.iadd([None], found),
        lambda found: (operator.eq([], found), found != [], found.pop(), found.getall()),
        lambda found: (found.append(found[0]), found.getall()),
        lambda found: (found.getall().clear(), found.extract(), found.extract_first()),
        lambda found: (found.xpath("a").getall(), found.re("1"), found.re_first("2")),
        lambda found: (found.get(found[0]), type(found)(found), found.css("a")),
        lambda found: [take() for take in (found.getall, found.get) if found[0]],
        lambda found: ItemAdapter({"found": found}).asdict()["found"],
    ],
)
def test_found_values_are_a_list_of_selectors_in_every_way(use):
    found = response().css("p::text")
    assert isinstance(found, SelectorList)
    assert described(use(found)) == described(use(parsel.Selector(text=PAGE).css("p::text")))


@pytest.mark.parametrize("regex", [r"\w+", r"(\d)?;", r"(.)(\d)", r"(?P<extract>\d)", r"&.*"])
def test_a_pattern_finds_what_parsel_finds(regex):
    page = "<p>a1 b2;<p>&amp;copy; 3;<p>;"
    found = HtmlResponse(URL, body=page, encoding="utf-8").css("p::text")
    expected = parsel.Selector(text=page).css("p::text")
    assert found.re(regex) == expected.re(regex)
    assert found.re(regex, replace_entities=False) == expected.re(regex, replace_entities=False)
    assert found.re_first(regex) == expected.re_first(regex)


def test_an_attribute_with_a_name_that_lxml_refuses_costs_no_link():
    page = HtmlResponse(URL, body='<a class=next b\x01=1 href="/2">', encoding="utf-8")
    assert page.css("a").attrib["href"] == "/2"
    assert page.follow(page.css("a")[0]).url == f"{URL}2"
    assert [request.url for request in page.follow_all(css=".next")] == [f"{URL}2"]


def test_two_lists_of_values_are_joined():
    page = response()
    assert [each.get() for each in page.css("div::text") + page.css("p.x::text")] == [
        *("in", "out", "a1", "c")
    ]


@pytest.mark.parametrize("query", ["//p[", "//p[nothing()]", "//x:p"])
def test_a_wrong_query_is_refused_at_once(query):
    with pytest.raises(ValueError, match="XPath error"):
        response().xpath(query)


def test_json_in_a_text_can_be_searched():
    page = HtmlResponse(URL, body='<script>{"price": "12"}</script>', encoding="utf-8")
    assert page.css("script::text").jmespath("price").getall() == ["12"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [("//p[re:test(@class, 'y$')]/text()", ["a1", "b2"]), ("//p[. = 'a:b']/self::p", [])],
)
def test_a_query_with_a_colon_leaves_no_errors_to_pile_up(query, expected):
    assert response().xpath(query).getall() == expected
    assert len(xpath_query(query).evaluate.error_log) == 0
