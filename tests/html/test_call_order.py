"""Whatever a callback keeps, and whenever it changes the tree, it sees what parsel shows."""

import random

import parsel

from minicrawl.http import HtmlResponse
from tests.support.fuzzer import URL, Scanner, no_net

PAGE = b"""<html><body><ul><li id=a>s<b>t</b><b class=k>u</b></li><li id=b><b>v</b>w</li></ul>
<p>x<b title=y>z</b></p></body></html>"""
CSS = ["li", "b", ".k", "p", "b::text", "li ::text", "li::attr(id)"]
XPATH = [".", "./b", "//b", "//b/text()", ".//text()", "string(.)", "..", "count(b)"]
LOOKS = [
    len,
    list,
    lambda found: found.get(),
    lambda found: found.getall(),
    lambda found: [each.attrib for each in found[-1:]],
]
CHANGES = [
    lambda found: found[:1].drop(),
    lambda found: [each.root.set("id", "new") for each in found],
]


def observed(seed, page, changes):
    chance = random.Random(seed)
    kept = [page.css("li"), page.css("b::text")]
    seen = []
    for _ in range(8):
        parent = chance.choice([page, chance.choice(kept)])
        method, queries = chance.choice([("css", CSS), ("xpath", XPATH)])
        kept.append(getattr(parent, method)(chance.choice(queries)))
        seen.append(outcome(chance.choice(LOOKS), chance.choice(kept)))
        change = (chance.choice(CHANGES), chance.choice(kept))
        if chance.random() < 0.2 and changes:
            seen.append(outcome(*change))
    return seen, [found.getall() for found in kept]


def outcome(use, found):
    try:
        return repr(use(found))
    except (AttributeError, parsel.selector.CannotRemoveElementWithoutRoot) as error:
        return type(error)
    except parsel.selector.CannotRemoveElementWithoutParent:
        return None


def test_made_up_sequences_of_calls_get_parsels_answers():
    for seed in range(150):
        expected = observed(seed, parsel.Selector(body=PAGE, type="html"), changes=True)
        plain = HtmlResponse(URL, body=PAGE, encoding="utf-8")
        assert observed(seed, plain, changes=True) == expected, seed
        with no_net():
            scanner = Scanner()
            for _ in range(2):
                observed(seed, scanner.response(PAGE), changes=False)
            assert observed(seed, scanner.response(PAGE), changes=True) == expected, seed
