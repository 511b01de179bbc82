from email import message_from_bytes
from io import BytesIO

import pytest

from minicrawl.http import FormRequest, HtmlResponse
from tests.support.libraries import needs_html5_tokens

URL = "http://a.test/d/p?old=1"

# The controls of a form, and the body that Chromium posts for them.
CONTROLS = {
    "<input name=a value=1 disabled><input name=b><input value=c>": "b=",
    "<input type=checkbox name=a checked><input type=checkbox name=b>": "a=on",
    "<input type=radio name=a value=1 checked><input type=RADIO name=a value=2 checked>": "a=2",
    "<select name=a><option disabled>1<option> x  y <option>3</select>": "a=x+y",
    "<select name=a><option selected>1<option selected value=''>2</select>": "a=",
    "<select name=a multiple><option selected>1<option>2<option selected>3</select>": "a=1&a=3",
    "<select name=a size=2><option>1</select><select name=b></select>": "",
    "<select name=a><optgroup disabled><option selected>1</optgroup></select>": "",
    "<textarea name=a>\n1\n&lt;b></textarea>": "a=1%0D%0A%3Cb%3E",
    "<input name=a value='1\n2'><input type=hidden name=b value='1\n2'>": "a=12&b=1%0D%0A2",
    "<input type=url name=a value=' x '><input type=new name=b value=' 1\n'>": "a=x&b=+1",
    "<fieldset disabled><legend><input name=a></legend><input name=b></fieldset>": "a=",
    "<input type=reset name=r><button type=button name=b></button><input type=file name=f>": "f=",
    "<button name=a value=1></button><input name=b><input type=submit name=c>": "a=1&b=",
    "<input type=submit name=a disabled><input type=submit name=b>": "b=Submit",
    "<input type=image name=a value=1>": "a.x=0&a.y=0",
    "<input name=a form=other><template><input name=b></template>": "",
    "<input name=a></form><input name=b form=f><input name=c>": "a=&b=",
    "<input type=hidden name=_charset_>": "_charset_=UTF-8",
    "<input type=range name=a><input type=range name=b min=2 max=4 value=9>": "a=50&b=4",
    "<input type=range name=a min=0 max=5><input type=range name=b value=3.7>": "a=3&b=3.7",
    "<input type=color name=a><input type=color name=b value=#ABCDEF>": "a=%23000000&b=%23abcdef",
    "<input type=number name=a value=x><input type=number name=b value=1e3>": "a=&b=1e3",
    "<input type=date name=a value=x><input type=date name=b value=2020-01-31>": "a=&b=2020-01-31",
    "<input type=email multiple name=a value=' a@b , c@d '>": "a=a%40b%2Cc%40d",
    "<input name=a dirname=d>": "a=&d=ltr",
    "<select name=a><option>x<script>1</script></select>": "a=x",
    "<!-- </form> --><input name=b>": "b=",
}

# Pages whose tags nest badly. Chromium sends the fields a and b of each, and not z.
BADLY_NESTED = [
    "<div><form>{a}</div><div>{b}</div></form>{z}",
    "<table><tr><td><form>{a}</td><td>{b}</form>{z}</td></tr></table>",
    "<table><tr><form><td>{a}</td></tr><tr><td>{b}</td></form></tr></table>{z}",
    "<center><FORM>{a}</center>{b}</FORM ><form>{z}</form>",
    "<form>{a}<form>{b}</form>{z}</form>",
    "<form>{a}</body>{b}</form>{z}",
    "{z}<form />{a}{b}</form>",
    "{z}<div><form>{a}</div>{b}",
    "<form><div>{a}</form>{b}</div>{z}",
]


def submit(html, encoding="utf-8", **kwargs):
    return FormRequest.from_response(HtmlResponse(URL, body=html, encoding=encoding), **kwargs)


def parts(request):
    head = b"Content-Type: %b\r\n\r\n" % request.headers["Content-Type"]
    return [
        (
            part.get_param("name", header="Content-Disposition"),
            part.get_filename(),
            part["Content-Type"],
            part.get_payload(decode=True),
        )
        for part in message_from_bytes(head + request.body).get_payload()
    ]


@pytest.mark.parametrize(("controls", "body"), CONTROLS.items())
def test_what_a_browser_sends(controls, body):
    assert submit(f"<form id=f method=post>{controls}</form>").body.decode() == body


@needs_html5_tokens
def test_a_tag_in_a_textarea_is_text():
    controls = "<textarea name=a></form></textarea><input name=b>"
    assert submit(f"<form method=post>{controls}</form>").body == b"a=%3C%2Fform%3E&b="


def test_formdata():
    data = {"a": ["1", "é"], "b": b"\xff"}
    request = FormRequest(URL, formdata=data)
    assert (request.method, request.body) == ("POST", b"a=1&a=%C3%A9&b=%FF")
    assert request.copy().headers["Content-Type"] == b"application/x-www-form-urlencoded"
    assert FormRequest(URL, formdata={"a": "1"}, method="GET").url == "http://a.test/d/p?a=1"
    with pytest.raises(TypeError, match="str or bytes"):
        FormRequest(URL, formdata={"a": 1})


def test_formdata_replaces_adds_and_removes():
    html = "<form><input name=a><input name=b><input name=c></form>"
    assert submit(html, formdata={"a": "1", "b": None, "d": "2"}).url.endswith("/p?c=&a=1&d=2")


@pytest.mark.parametrize(
    "choice",
    [{"formname": "n"}, {"formid": "i"}, {"formnumber": 1}, {"formcss": "b"}, {"formxpath": "//b"}],
)
def test_choosing_a_form(choice):
    html = "<form action=1></form><form action=2 name=n id=i><b></b></form>"
    assert submit(html, **choice).url == "http://a.test/d/2"


@pytest.mark.parametrize(
    ("choice", "missed", "number"),
    [
        ({"formname": "i"}, "formname='i'", 0),
        ({"formid": "n", "formnumber": 1}, "formid='n'", 1),
        ({"formname": "x", "formcss": "#i"}, "formname='x'", 1),
        ({"formid": "i", "formxpath": "//b"}, "formxpath='//b'", 1),
        ({"formid": "i", "formnumber": 7}, "formnumber=7", 1),
    ],
)
def test_a_choice_that_matches_no_form_is_pointed_out(choice, missed, number, caplog):
    html = "<form action=0></form><form action=1 name=n id=i></form>"
    assert submit(html, **choice).url == f"http://a.test/d/{number}"
    [warning] = caplog.messages
    assert f"matches {missed}, so form number {number} is sent" in warning
    assert "<form>, <form name='n' id='i'>" in warning


def test_choosing_a_button():
    html = """<base href=/b/><form action=1><input type=submit name=s value=1>
        <input type=submit name=s value=2 formaction=2 formmethod=POST></form>"""
    assert submit(html).url == "http://a.test/b/1?s=1"
    assert submit(html, dont_click=True).url == "http://a.test/b/1"
    for clickdata in ({"value": "2"}, {"nr": 1}):
        request = submit(html, clickdata=clickdata)
        assert (request.url, request.body) == ("http://a.test/b/2", b"s=2")
    with pytest.raises(ValueError, match="not 2"):
        submit(html, clickdata={"name": "s"})


@pytest.mark.parametrize(
    ("html", "choice", "error"),
    [
        ("<p>", {}, ValueError),
        ("<form></form>", {"formnumber": 1}, IndexError),
        ("<p></p><form></form>", {"formcss": "p"}, ValueError),
        ("<form action=file:///x></form>", {}, ValueError),
        ("<form action=javascript:go()></form>", {}, ValueError),
    ],
)
def test_forms_that_cannot_be_sent(html, choice, error):
    with pytest.raises(error):
        submit(html, **choice)


def test_encodings():
    html = "<form method=post {}><input name=a value='é&#1103;'></form>"
    assert submit(html.format(""), "cp1252").body == b"a=%E9%26%231103%3B"
    assert submit(html.format("accept-charset='x utf-8'"), "cp1252").body == b"a=%C3%A9%D1%8F"
    assert submit(html.format("enctype=text/plain")).body.decode() == "a=éя\r\n"


def test_uploads(tmp_path):
    (tmp_path / "c").write_bytes(b"3")
    files = {
        "z": ('a"\r\n.png', b"\xff"),
        "b": ("b", BytesIO(b"2"), "text/x\r\nY: z"),
        "c": ("c", tmp_path / "c"),
    }
    assert parts(FormRequest(URL, formdata={"k": "v"}, files=files).copy()) == [
        ("k", None, None, b"v"),
        ("z", "a%22%0D%0A.png", "image/png", b"\xff"),
        ("b", "b", "text/x Y: z", b"2"),
        ("c", "c", "application/octet-stream", b"3"),
    ]


def test_a_multipart_form():
    html = """<form method=post enctype=multipart/form-data><input name=a value=1>
        <input type=file name=f><input type=file name=g></form>"""
    assert parts(submit(html, files={"f": ("f.txt", "2")})) == [
        ("a", None, None, b"1"),
        ("f", "f.txt", "text/plain", b"2"),
        ("g", "", "application/octet-stream", b""),
    ]


@pytest.mark.parametrize("choice", [{}, {"formcss": "[name=b]"}])
@pytest.mark.parametrize("page", BADLY_NESTED)
def test_a_form_keeps_its_fields_however_the_tags_nest(page, choice):
    html = page.format(**{name: f"<input name={name}>" for name in "abz"})
    assert submit(html, **choice).url == "http://a.test/d/p?a=&b="


def test_a_form_that_starts_within_another_can_be_chosen():
    html = "<form action=1><input name=a><form action=2 id=inner><input name=b></form>"
    assert submit(html, formid="inner").url == "http://a.test/d/2?b="


@pytest.mark.parametrize("name", ["Shift_JIS", "EUC-JP", "EUC-KR", "ISO-8859-2", "windows-1251"])
def test_the_charset_field_has_the_webs_name_for_it(name):
    html = f"<form accept-charset={name}><input type=hidden name=_charset_></form>"
    assert submit(html).url.endswith(f"?_charset_={name}")


def test_an_empty_form_is_posted_with_its_type():
    request = submit("<form method=post></form>")
    assert (request.url, request.body) == (URL, b"")
    assert request.headers["Content-Type"] == b"application/x-www-form-urlencoded"


@pytest.mark.parametrize("button", ["", "<input type=submit name=go>"])
@pytest.mark.parametrize(
    ("clicked", "body"),
    [("box", b"size=s&gift=on"), ("large", b"size=l"), ("script", b"size=s&act=save")],
)
def test_a_clicked_control_is_sent_whatever_its_kind(button, clicked, body):
    page = f"""<form method=post>
        <input type=radio name=size value=l id=large><input type=radio name=size value=s checked>
        <input type=checkbox name=gift id=box><input type=button name=act value=save id=script>
        {button}</form>"""
    response = HtmlResponse(URL, body=page.encode())
    assert FormRequest.from_response(response, clickdata={"id": clicked}).body == body
