from itertools import product
from string import ascii_lowercase

import pytest

from minicrawl.extensions.report.fields import ItemKind

WORDS = ["".join(letters) for letters in product(ascii_lowercase, repeat=3)]
INDEX = [f"/genindex-{letter}.html" for letter in ascii_lowercase] + ["/search.html", "/all.html"]
ORDERS = [f"/order/{number}" for number in range(71)]
WHOLE = {"title": "Tea", "text": "Green"}
BARE = {"title": "Index"}


def articles(start, stop):
    return [f"/library/{word}.html" for word in WORDS[start:stop]]


def findings(*stretches, redirected_to=None):
    kind = ItemKind("Page")
    for paths, fields in stretches:
        for path in paths:
            if redirected_to and fields is not WHOLE:
                kind.add(fields, redirected_to, path)
            else:
                kind.add({"url": path, **fields}, path)
    return kind.findings


@pytest.mark.parametrize(("before", "after"), [(500, 0), (250, 250), (0, 500), (3001, 0)])
def test_index_pages_may_lack_a_field(before, after):
    first = articles(0, before)
    last = articles(before, before + after)
    assert findings((first, WHOLE), (INDEX, BARE), (last, WHOLE)) == {}


def test_one_index_page_may_have_the_field():
    assert findings(([*articles(0, 500), "/genindex-all.html"], WHOLE), (INDEX, BARE)) == {}


def test_an_index_among_pages_that_often_lack_the_field():
    pages = [([path], WHOLE if n % 3 else BARE) for n, path in enumerate(articles(0, 500))]
    assert findings(*pages[:490], (articles(500, 504), BARE), (INDEX, BARE), *pages[490:]) == {}


@pytest.mark.parametrize(
    "stretches",
    [
        [(ORDERS[:50], WHOLE), (ORDERS[50:], BARE)],
        [(ORDERS[:50], WHOLE), (ORDERS[50:], BARE), (INDEX, BARE)],
        [(articles(0, 480), WHOLE), (articles(480, 500), BARE)],
        [(articles(0, 4), WHOLE), (ORDERS, BARE)],
        [(articles(0, 500), WHOLE), (ORDERS, {})],
    ],
    ids=["same sort", "and an index", "many sorts", "most items", "emptied"],
)
def test_a_collapse_is_still_found(stretches):
    filled = len(stretches[0][0])
    assert f"stopped being filled after item {filled} of" in findings(*stretches)["text"]


def test_a_sign_in_form_is_no_sort_of_its_own():
    found = findings((articles(0, 500), WHOLE), (ORDERS, BARE), redirected_to="/signin")
    assert "stopped being filled after item 500 of 571" in found["text"]
