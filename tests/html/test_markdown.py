import random
from html import escape

import pytest
from lxml import etree, html
from markdown_it import MarkdownIt

from minicrawl.exceptions import NotSupported
from minicrawl.http import Response, TextResponse
from tests.support.misnested import misnested_page, response_to

READER = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])


def markdown(content, parser="lxml"):
    return response_to(f"<body><main>{content}</main>", parser).markdown()


def read_back(text):
    return html.fragment_fromstring(READER.render(text), create_parent="div")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("<h1>A <code>b</code><a href=#a>¶</a></h1><h3>C #</h3>", "# A `b`\n\n### C \\#"),
        (
            "<p>a <b>b </b><i>c</i> <del>4</del><p>d<br>e<br><br>f",
            "a **b** *c* ~~4~~\n\nd  \ne\n\nf",
        ),
        ("<p>well-known snake_case 4.50 C# a & b < c", "well-known snake_case 4.50 C# a & b < c"),
        ("<ul><li>a<ul><li>b</ul><li>c</ul>", "- a\n  - b\n- c"),
        ("<ul><li>a</li><ul><li>b</ul></ul>", "- a\n\n  - b"),
        ("<ol start=9><li>a<li><p>b<p>c</ol>", "9. a\n10. b\n\n    c"),
        ("<blockquote><p>a<p>b</blockquote><hr>c", "> a\n>\n> b\n\n---\n\nc"),
        ("<a href='x (1)'>a</a>", "[a](http://a.test/x%20%281%29)"),
        ("<base href=//b.test/c/><a href=d>e</a>", "[e](http://b.test/c/d)"),
        ("<a href=javascript:a()>a</a> <a href=http://[>b</a> <a href=file:///c>c</a>", "a b c"),
        ("<a href=/><h2>a</h2>b</a>", "## [a](http://a.test/)\n\n[b](http://a.test/)"),
        ("Go!<a href=/>a</a>", "Go\\![a](http://a.test/)"),
        ("<img src=data:, data-src=a alt=[b]><img src=c alt=''>", "![\\[b\\]](http://a.test/a)"),
        ("10<sup>3</sup> m", "10^3 m"),
        ("a\x1b[0m", "a\\[0m"),
        ("a<script>b</script><p hidden>c<p style='display: none'>d</p><!-- e -->f", "af"),
        ("<pre><code class=language-c>a\n```\n\n  b</code></pre>", "````c\na\n```\n\n  b\n````"),
        (
            "<pre><span class=linenos>1</span>a<br><div>b</div><div>c</div></pre>",
            "```\na\nb\nc\n```",
        ),
        (
            "<table><tr><td class=linenos><pre>1\n2</pre><td><pre>a\nb</pre></table>",
            "```\na\nb\n```",
        ),
        ("<pre><code>a</code><code>b</code><button>Copy</button></pre>", "```\na\nb\n```"),
        ("<h2>1. a</h2><p><b></b>1<span>. b</span>", "## 1. a\n\n1\\. b"),
        ("<div hidden><pre>a</pre></div>", "```\na\n```"),
        ("<ul><li><pre>a\n\nb</pre></ul>", "- ```\n  a\n\n  b\n  ```"),
        ("<code>`a`</code>", "`` `a` ``"),
        (
            "<table><caption>T</caption><tr><th>a|b<th>c<tr><td><code>|</code><td>d<br>e</table>",
            "T\n\n| a\\|b | c |\n| --- | --- |\n| `\\|` | d e |",
        ),
        (
            "<table><tr><td rowspan=2>a<td colspan=2>b<tr><td>c<td>d</table>",
            "|  |  |  |\n| --- | --- | --- |\n| a | b |  |\n|  | c | d |",
        ),
        ("<table><tr><td><h2>a</h2>b<td>c</table>", "## a\n\nb\n\nc"),
        ("2<sup>n</sup> 2<sup><i>8</i></sup> 1<sup>st</sup>", "2^n 2^*8* 1st"),
        ("a<sup><a href=/n>1</a></sup>", "a[1](http://a.test/n)"),
        ("a <math><mfrac><mn>1</mn> <mn>20</mn></mfrac></math>.", "a `1/20`."),
        (
            "<math><msup><mi>e</mi><mrow><mo>-</mo><msqrt><mi>x</mi></msqrt></mrow></msup></math>",
            "`e^(-√(x))`",
        ),
        (
            "<math><semantics><mi>a</mi><annotation encoding=application/x-tex>\\alpha</annotation>"
            "</semantics></math><span aria-hidden=true>a</span>",
            "`\\alpha`",
        ),
        ("<div><code>if a:\n  b\n</code></div>", "```\nif a:\n  b\n```"),
        ("a<code style='white-space: pre'>b\n c</code>", "a\n\n```\nb\n c\n```"),
        ("<p>a <code>b\nc</code></p><div><code>d</code></div>", "a `b c`\n\n`d`"),
        ("<img srcset='a,1.png 1x, b.png 2x' alt=a>", "![a](http://a.test/a,1.png)"),
        ("<img src=data:, data-lazy-src=a alt=a>", "![a](http://a.test/a)"),
        ("<ol><li value=5>a<li>b</ol>", "5. a\n6. b"),
        ("<div role=row><span role=cell>1</span><span role=cell>2</span></div>", "1 2"),
        ("<ruby>茶<rp>(</rp><rt>ちゃ</rt><rp>)</rp></ruby>", "茶"),
        ("<div hidden id=S:0><h1>a</h1></div><div hidden id=b>b</div>", "# a"),
        ("", ""),
    ],
)
@pytest.mark.parametrize("parser", ["lxml", "html5"])
def test_each_kind_of_content(content, expected, parser):
    assert markdown(content, parser) == expected


SIGNS = [
    *"\\`*_[]()<>&#+-=|~!.:1a ",
    "amp;",
    "<b>",
    "```",
    "---",
    "1. ",
    "- ",
    "http://b.test",
    "**",
]
INLINE = ["span", "span", "b", "i", "del", "code", "a href=/l", "br"]
PLACES = {
    "<p>{}</p>": {"p"},
    "<h2>{}</h2>": {"h2"},
    "<ul><li>{}</li></ul>": {"ul", "li", "p"},
    "<blockquote>{}</blockquote>": {"blockquote", "p"},
    "<table><tr><th>{}</th></tr></table>": {"table", "thead", "tr", "th"},
}


@pytest.mark.parametrize("place", PLACES)
def test_text_that_looks_like_markup_stays_text(place):
    chance = random.Random(1)
    for _ in range(300):
        texts = ["".join(chance.choices(SIGNS, k=chance.randint(1, 3))) for _ in range(4)]
        tags = chance.choices(INLINE, k=4)
        pairs = zip(tags, map(escape, texts), strict=True)
        content = "".join(f"<{tag}>{text}</{tag.split()[0]}>" for tag, text in pairs)
        written = markdown(place.format(content.replace("</br>", "")))
        tree = read_back(written)
        assert "".join(tree.text_content().split()) == "".join("".join(texts).split()), content
        allowed = PLACES[place] | {"strong", "em", "s", "code", "a", "br"}
        assert {each.tag for each in tree.iterdescendants()} <= allowed, content
        assert set(tree.xpath(".//@href")) <= {"http://a.test/l"}, content


def test_any_nesting_gives_markdown_and_leaves_the_tree_alone():
    for seed in range(150):
        response = response_to(f"<h1>Title</h1>{misnested_page(seed)}", "lxml")
        before = etree.tostring(response.selector.root)
        assert response.markdown().startswith("# Title")
        assert etree.tostring(response.selector.root) == before


@pytest.mark.parametrize("tag", ["<font>", "<div>", "<blockquote>", "<ul><li>"])
def test_a_deep_page_is_written_to_its_end(tag):
    text = markdown(f"{tag}word " * 1200)
    assert text.count("word") == 1200
    assert len(text) < 100_000


def test_other_kinds_of_response():
    assert TextResponse("http://a.test/", body=b"<h1>a</h1>").markdown() == "# a"
    for method in (Response.markdown, Response.structured_data):
        with pytest.raises(NotSupported):
            method(Response("http://a.test/"))
