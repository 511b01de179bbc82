"""Pages and queries made to tell two readers of HTML apart. The same seed gives the same ones."""

import random

names = str.split

COMMON = names("a a b dd div div dl dt em h1 i img li li option p p select span table td tr ul")
RARE = names("""
abbr acronym address applet area article aside audio base basefont bdo bgsound big blink
blockquote br button canvas caption center cite code col colgroup datalist del details dfn dialog
dir embed fieldset figure font footer form frame frameset h2 h6 header hr image input ins isindex
kbd keygen label layer legend link listing main map marquee math menu menuitem meta nav nobr
noscript o:p object ol optgroup output param picture pre q rb rp rt ruby s samp section small source
spacer strike strong sub summary svg tbody template tfoot th thead time track tt u var video wbr
x-card and comment node or text x_y""")
FRAME = ["html", "head", "body"]
RAW = names("script script style title textarea iframe noembed noframes xmp")
ATTRIBUTES = names("class class class id href href src rel title data-k disabled checked name")
ATTRIBUTES += ["type", "lang", "data_k"]
ODD_ATTRIBUTES = ["@click", ":x", "é", "CLASS", "xml:lang", "xmlns", "=", '"', "a<b", "n" * 105]
WORDS = ["k", "k", "m", "K", "k m", "m-k", "k-m", "/p?a=1", "nofollow", "é", ""]
# What a careless reader of a query takes for its syntax, even between quotes.
SYNTAX = [" ", "k ", " k", "&", "<", "a,b", "a, b", "(", ")", "[", "]", "][", "::", "//", "|"]
SYNTAX += ["k and m", "k or m", "::text", "/text()", "/@id", "k > m", "+", "~", "=", "*", "/*k*/"]
SYNTAX += ["k  m", "$k", "{k}", ".", "..", "#k", ":not(k)", "1", "k\xa0m", "\xa0", "k\u3000", "É"]
ODD_TEXT = [
    *(" ", "  ", "\n", "\t", "\r", "\r\n", "\xa0", "\u3000", "\u2028", "é", "图书", "😀", "П"),
    *("&amp;", "&amp", "&ampx", "&copy=1", "&notit;", "&nbsp;", "&x;", "&", ";"),
    *("&#65;", "&#x41", "&#0;", "&#1;", "&#128;", "&#x81;"),
    *("&#xD800;", "&#xFFFE;", "&#x110000;", "&#99999999999;", "&#", "&#x"),
    *("<", ">", "< ", "<1", "'", '"', "=", "/", "-", "--", "-->", "]]>", "\\", "`"),
]
ODD_BYTES = ["\0", "\f", "\v", "\x01", "\x1f", "\x7f", "\x85", "\ufeff", "\ufffe", "&#12;", "&#xc"]
ODD_BYTES += [
    "&NotEqualTilde;",
    "&fjlig;",
    "&#9;",
    "&#10;",
    "&#013",
    "&#x20;",
    "&Tab;",
    "&NewLine;",
]
ODD_MARKUP = [
    *("<!-- c -->", "<!--<p>-->", "<!---->", "<!-->", "<!--->", "<!-- a --!>", "<!-- -- >", "<!--"),
    *("<!x>", "<!>", "<?pi x?>", "<?", "<![CDATA[<b>]]>", "<!doctype html>", "<!DOCTYPE a 'b>c'>"),
    *("</>", "</ p>", "</1>", "</", "</p a='>'>", "</br>", "</p>", "<p/>", "<div/>", "<a/b>"),
    *(
        "<![if IE]>",
        "<!--[if IE]><html><![endif]-->",
        "<é>",
        "<aé>",
        "</aé>",
        "<a<b>",
        "<plaintext>",
    ),
    *("<meta charset=koi8-r>", "<?xml version='1.0' encoding='latin-1'?>", "<script/>", "<title/>"),
    *("<html/>", "<head/>", "<body/>", "<HTML a='>'/>", "</embed>", "<source/>", "</body x>"),
    *(f"<{'n' * 101}a>", f"</{'n' * 101}b>"),
]
IN_RAW_TEXT = ["<!--", "-->", "<script>", "</script ", "<b>", "</b>", "</scrip", "<wbr>", "</html>"]


def page_parts(chance: random.Random):
    """Some pages are nearly sound, and on some nothing is."""
    oddness = chance.choice([0, 0.02, 0.1, 0.3])

    def is_odd(share=1.0):
        return chance.random() < oddness * share

    def text():
        if is_odd(0.1):
            return chance.choice(ODD_BYTES)
        return chance.choice(ODD_TEXT if is_odd(2) else SYNTAX if is_odd() else WORDS)

    def attribute():
        name = chance.choice(ODD_ATTRIBUTES if is_odd(0.3) else ATTRIBUTES)
        value = text() + (text() if is_odd(2) else "")
        forms = ['="{}"', "='{}'", "={}", "", ' = "{}"', '="{}"/'] if is_odd(3) else ['="{}"']
        return chance.choice([" ", "\n", "/", ""] if is_odd() else " ") + (
            name + chance.choice(forms).format(value)
        )

    def start_tag(name):
        attributes = "".join(attribute() for _ in range(chance.choice([0, 1, 1, 2, 3])))
        return f"<{name.upper() if is_odd(0.3) else name}{attributes}{'/' * is_odd(0.3)}>"

    def some(*parts):
        return [part for part in parts if not is_odd(2)]

    has_frame = chance.random() < 0.7
    parts = []
    if has_frame:
        parts += some("<!doctype html>", "\n", start_tag("html"), "<head>", "<title>k</title>")
        parts += [start_tag(chance.choice(["meta", "link", *RARE[: 99 * is_odd()]]))]
        parts += some("</head>", "\n", start_tag("body"))
    opened = []
    for _ in range(chance.choice([4, 15, 40])):
        kind = chance.random()
        if is_odd(0.5):
            parts.append(chance.choice(ODD_MARKUP))
        elif kind < 0.42:
            names = FRAME if is_odd(0.2) else RARE if chance.random() < 0.3 else COMMON
            opened.append(chance.choice(names))
            parts.append(start_tag(opened[-1]))
        elif kind < 0.65 and opened:
            name = opened.pop(chance.choice([-1, -1, chance.randrange(len(opened))]))
            parts.append(f"</{chance.choice(FRAME + COMMON + RARE) if is_odd() else name}>")
        elif kind < 0.95:
            parts.append(text())
        else:
            name = chance.choice(RAW)
            inside = [chance.choice(IN_RAW_TEXT) if is_odd(2) else text() for _ in range(4)]
            parts += [start_tag(name), *inside, f"</{name}>"]
    if has_frame:
        parts += some("</body>", "\n", "</html>", "\n")
        parts += [chance.choice(["<!-- end -->", text(), start_tag("p")])] * is_odd(2)
    if is_odd():
        where = chance.randrange(len(parts) + 1)
        parts.insert(where, chance.choice(ODD_TEXT + ODD_MARKUP + ODD_BYTES))
    return parts


def _tag(chance):
    return chance.choice([*COMMON, *COMMON, "*", "*", "*", chance.choice(RARE + RAW + FRAME * 9)])


def _spaces(chance):
    return chance.choice(["", "", " ", " ", "  "])


def _string(chance):
    word = chance.choice(chance.choice([WORDS, WORDS, SYNTAX]))
    return chance.choice(['"{}"', "'{}'"]).format(word)


def _compound(chance):
    def test():
        name = chance.choice(ATTRIBUTES)
        operator = chance.choice(["=", "=", "~=", "|=", "^=", "$=", "*=", " = ", " ^=", "= ", "!="])
        value = chance.choice([_string(chance), "k"])
        return chance.choice(
            [".k", ".k", ".m", ".K", "#k", f"[{name}]", f"[{name}{operator}{value}]"]
        )

    def pseudo():
        kind = chance.choice(["child", "of-type"])
        count = chance.choice(["1", "2", "3", "10", "odd", "even", "2n+1"])
        tests = [
            f":not({test()})",
            f":not({chance.choice(COMMON)})",
            f":contains({_string(chance)})",
        ]
        return chance.choice([*tests, f":first-{kind}", f":last-{kind}", f":nth-{kind}({count})"])

    conditions = [
        chance.choice([test, test, pseudo])() for _ in range(chance.choice([0, 0, 0, 1, 1, 2]))
    ]
    return ("" if conditions and chance.random() < 0.5 else _tag(chance)) + "".join(conditions)


def css_for(chance, gives_elements):
    query = _compound(chance)
    for _ in range(chance.choice([0, 0, 1, 1, 2])):
        combinator = chance.choice("   >>+~")
        query += _spaces(chance) + combinator + _spaces(chance) + _compound(chance)
    if gives_elements:
        return query
    name = chance.choice(["{}", "{}", "'{}'", '"{}"']).format(chance.choice(ATTRIBUTES))
    end = chance.choice(["::text", f"::attr({name})"])
    query = chance.choice([query, query, query, f"{query} ", f"{query} ", ""]) + end
    if chance.random() < 0.1:
        query += f",{_spaces(chance)}{css_for(chance, False)}"
    return query


def _step(chance):
    def test():
        subject = chance.choice([f"@{chance.choice(ATTRIBUTES)}"] * 4 + [".", "text()"])
        forms = ["{}={}", "{} = {}", "{} ={}", "{}= {}", "{}", "{}", "{}"]
        forms += [
            "contains({}, {})",
            "contains({},{})",
            "starts-with({},{})",
            "starts-with({}, {})",
        ]
        return chance.choice(forms).format(subject, _string(chance))

    def predicate():
        both = f"{test()} {chance.choice(['and', 'or'])} {test()}"
        three = f"{both} {chance.choice(['and', 'or'])} {test()}"
        return chance.choice([test(), test(), both, three, "1", "2", "3", "last()"])

    axis = chance.choice(
        ["/", "//", "//", "/", "//"] * 2 + ["/following-sibling::", "//following-sibling::"]
    )
    return (
        axis
        + _tag(chance)
        + "".join(f"[{predicate()}]" for _ in range(chance.choice([0, 0, 0, 1, 1, 2])))
    )


def xpath_for(chance, gives_elements):
    steps = "".join(_step(chance) for _ in range(chance.choice([0, 1, 1, 1, 1, 2, 2, 3])))
    path = chance.choice(["", ".", "."]) + steps or "."
    if not gives_elements and chance.random() < 0.85:
        path += chance.choice(["/", "//"]) + chance.choice(
            ["text()", f"@{chance.choice(ATTRIBUTES)}"]
        )
    if path.startswith("./") and path[2] != "/" and chance.random() < 0.3:
        path = path[2:]
    if not gives_elements and chance.random() < 0.25:
        return f"{chance.choice(['normalize-space', 'string'])}({path})"
    return path


def query_for(chance, gives_elements=False):
    """The name of a selector's method, and a query for it."""
    method, make = chance.choice([("css", css_for), ("xpath", xpath_for)])
    return method, chance.choice(["{}"] * 8 + [" {}", "{} "]).format(make(chance, gives_elements))
