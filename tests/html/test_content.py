"""In these pages, words that begin with keep are content, and those with drop are not."""

import re

import pytest

from tests.support.misnested import response_to

LINKS = "".join(f"<li><a href=/{n}>drop{n} department</a></li>" for n in range(6))
WORDS = "The leaves are picked in spring, and dried over a low fire for two days. " * 3
PAGES = {
    "declared": f"""<header><h1>dropname</h1></header><p>dropoutside {WORDS}</p>
        <main><nav>{LINKS}</nav><header><h1>keeptitle</h1></header><p>keep1 {WORDS}</p>
        <section id=cookies><h2>keep2</h2><p>keep3</p></section><ul class=share>{LINKS}</ul>
        <aside class=footnote>keep4</aside><aside class=sidebar><pre>keep5</pre></aside>
        <div class=ad-slot>dropad</div><button>dropcopy</button></main>""",
    "a title above the main": f"<div><h1>keep1</h1>drophero</div><main><p>keep2 {WORDS}</main>",
    "an empty main": f"<nav>{LINKS}</nav><main></main><div><h1>keep1</h1><p>keep2 {WORDS}</div>",
    "article": f"""<div id=cookie-banner>dropcookies {WORDS}</div>
        <header><h1><a href=/>dropname</a></h1><p>droptagline</p></header>
        <div class="page has-sidebar"><article><header><h1>keeptitle</h1>
        <p>by <a href=/a>keepauthor</a></header><p>keep1 {WORDS}<p>keep2 {WORDS}
        <ul><li><a href=/s>keepsource</a><li><a href=/t>keepother</a></ul><pre>keep3</pre>
        <div class=relatedPosts><ul>{LINKS}</ul></div></article>
        <aside><h3>dropabout</h3><p>{WORDS}<pre>dropcode</pre></aside></div>
        <footer>dropfooter</footer>""",
    "a sidebar longer than the text": f"""<div class=content><h1>keep1</h1><p>keep2 is short.
        </div><div class=sidebar><p>drop {WORDS}</div>""",
    "a wrapper with a misleading name": f"""<form><div class=sidebar-layout><ul class=menu>{LINKS}
        </ul><div><h2>keep1</h2><p>keep2 {WORDS}</div></div></form>""",
    "forum": f"""<div id=header><a href=/>dropname</a> droptagline</div><div class=navbar>{LINKS}
        </div><div id=page><h2><a href=/t>keeptopic</a></h2>
        <div class=post><div class=post-header><a href=/u>keepuser1</a></div>keep1 {WORDS}</div>
        <div class=post><div class=post-header><a href=/v>keepuser2</a></div>keep2</div>
        <div class=pagination>{LINKS}</div></div><div id=page-footer>dropfooter</div>""",
    "laid out in a table": f"""<table><tr><td colspan=2><a href=/>drop1</a> <a href=/b>drop2</a>
        <tr><td><ul>{LINKS}</ul><td><h1>keep1</h1><p>keep2 {WORDS}<p>keep3
        <tr><td colspan=2>© 2003 dropfirm</table>""",
    "no names at all": f"""<div>{LINKS}</div><h1>keep1</h1><p>keep2 {WORDS}<ul><li>
        <a href=/a>keep3</a><li><a href=/b>keep4</a></ul><p>© dropfirm""",
    "product": f"""<div class=top><ul>{LINKS}</ul></div><ol class=breadcrumb><li>dropcrumb</ol>
        <div class=row><div class=product-header><h1>keepname</h1></div><form><p>keepprice</p>
        <select><option>dropsize</select></form><p>keep1 {WORDS}<table><tr><th>keep2<td>keep3
        </table></div><div class=newsletter>dropoffer</div>""",
    "list of products": f"""<div class=row><div class=facets>{LINKS}</div><div><h1>keeptitle</h1>
        <div class=card><a href=/1>keep1 green tea</a> 4</div>
        <div class=card><a href=/2>keep2 black tea</a> 5</div></div></div>""",
    "an index under an introduction": """<div><h1>keep1</h1><p>keep2 are our posts.</div><ul>
        <li><a href=/a>keep3 on green tea</a><li><a href=/b>keep4 on black tea</a></ul>""",
    "a menu between the title and the text": f"""<h1>keep1</h1><table><tr><td><ul>{LINKS}</ul>
        <td><p>keep2 {WORDS * 3}</table>
        <ul><li><a href=/a>keep3</a><li><a href=/b>keep4</a></ul>""",
    "a restaurant's menu": f"<h1>keep1</h1><p>{WORDS}<ul class=menu><li>keep2 4.50<li>keep3</ul>",
    "nothing but links": "<nav><a href=/a>keep1</a> <a href=/b>keep2</a></nav>",
}


@pytest.mark.parametrize("parser", ["lxml", "html5"])
@pytest.mark.parametrize("kind", PAGES)
def test_the_content_is_kept_and_the_rest_is_not(kind, parser):
    page = f"<title>droptitle</title><body>{PAGES[kind]}"
    text = response_to(page, parser).markdown()
    assert re.findall(r"(?:keep|drop)\w*", text) == re.findall(r"keep\w*", page)
