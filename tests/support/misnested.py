"""Pages of misnested tags, and their trees as lists that compare with a browser's."""

import random

from minicrawl import Request
from minicrawl.http import HtmlResponse

NAMES = """a address article b big blockquote br button caption center code col colgroup dd details
div dl dt em embed fieldset font form h1 h2 hr i img input label legend li main menu nobr object ol
optgroup option p picture pre s section select small source span strong summary table table tbody
td td tfoot th thead tr tr track u ul wbr x-card"""
TAGS = NAMES.split()
PIECES = [
    *("</body>", "</html>", "<body class=late>", "<!-- note -->", " ", "\n", "&amp;", "&nbsp;<"),
    *("<script>if (a<b) w('<wbr></p>')</script>", "<style>a>b{}</style>", "<title>a&lt;</title>"),
    *("<textarea>\n<b>x</textarea>", "<svg viewBox='0 1'><path d=1 /><a>s</a></svg>", "<meta a=1>"),
    *("<input type=hidden>", "<math><mi>x</mi></math>", "<iframe><p></iframe>", "<o:p>", "é"),
]
ATTRIBUTES = ["", "", "", " class=k", ' @click="a<b"', " :x='\"'", " hidden", ' title="a\nb&amp;"']

# Given a list of pages. Names are in lower case, as selectors for HTML spell them.
BROWSER_OUTLINES = """pages => {
  const outline = node => node.nodeType == 3 ? node.data : node.nodeType != 1 ? null : [
    node.nodeName.toLowerCase(),
    Object.fromEntries([...node.attributes].map(a => [a.name.toLowerCase(), a.value])),
    ...[...node.childNodes].map(outline)];
  return JSON.stringify(pages.map(page => {
    const root = new DOMParser().parseFromString(page, "text/html").documentElement;
    root.normalize();
    return outline(root);
  }));
}"""


def misnested_page(seed, length=40):
    chance = random.Random(seed)
    parts = [chance.choice(["", "<!doctype html>"])]
    opened = ["p"]
    for number in range(length):
        kind = chance.random()
        if kind < 0.45:
            opened.append(chance.choice(TAGS))
            parts.append(f"<{opened[-1]}{chance.choice(ATTRIBUTES)}>")
        elif kind < 0.7:
            parts.append(f"</{chance.choice(opened[-4:])}>")
        else:
            parts.append(f"t{number}" if kind < 0.9 else chance.choice(PIECES))
    return "".join(parts)


def response_to(page, parser="html5"):
    request = Request("http://a.test/", meta={"html_parser": parser})
    return HtmlResponse(request.url, body=page, encoding="utf-8", request=request)


def outline(element):
    if not isinstance(element.tag, str):
        return None
    found = [element.tag, dict(element.items()), *filter(None, [element.text])]
    for child in element:
        found += [outline(child), *filter(None, [child.tail])]
    return found
