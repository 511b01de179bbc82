import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from minicrawl.http import Response, TextResponse
from minicrawl.utils.iterators import csviter, xmliter_lxml

TABLE = "sku,name\nA1,Café crème\nB2,Thé\n"
ROWS = [{"sku": "A1", "name": "Café crème"}, {"sku": "B2", "name": "Thé"}]


@pytest.mark.parametrize(
    "saved",
    [
        TABLE,
        "\ufeff" + TABLE,
        *(TABLE.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        *(TABLE.replace("\n", end) for end in ("\r\n", "\r", "\n\n", ",\n", "\n,\n")),
        *(TABLE.replace(",", delimiter) for delimiter in ";\t|"),
        "sep=:\r\n" + TABLE.replace(",", ":"),
        TABLE.replace(",", ", "),
        TABLE.replace(",", ", ", 1),
        'sku, name\nA1,"Café crème"\nB2, Thé',
        'sku; "name"\r\nA1; "Café crème"\r\nB2;  Thé',
        "Prices\n" + TABLE,
        "Prices,\n,\n" + TABLE,
        "Prices\n\n" + TABLE.replace(",", ";"),
        TextResponse("http://a.test", body=TABLE, encoding="mac-roman"),
        Response("http://a.test", body=TABLE.encode()),
    ],
)
def test_a_table_however_it_was_saved(saved):
    assert list(csviter(saved)) == ROWS


@pytest.mark.parametrize(
    ("text", "options", "rows"),
    [
        ("", {}, []),
        ("tags\na;b\nc;d\n", {}, [{"tags": "a;b"}, {"tags": "c;d"}]),
        (",n\n0,x\n", {}, [{"": "0", "n": "x"}]),
        ("a;b\n1,5;2,5\n3,5;4,5", {}, [{"a": "1,5", "b": "2,5"}, {"a": "3,5", "b": "4,5"}]),
        ('a, b\n1, "x,y"', {}, [{"a": "1", "b": "x,y"}]),
        ('1, "x,y"', {"headers": ["a", "b"]}, [{"a": "1", "b": "x,y"}]),
        ("a,b\n1, x", {}, [{"a": "1", "b": " x"}]),
        ("a;b\n1;2", {"delimiter": ","}, [{"a;b": "1;2"}]),
        ("1;2", {"headers": ["a", "b"]}, [{"a": "1", "b": "2"}]),
        ("a\n'x,\r\ny'", {"quotechar": "'"}, [{"a": "x,\r\ny"}]),
        ("a\nж".encode("koi8-r"), {"encoding": "koi8-r"}, [{"a": "ж"}]),
    ],
)
def test_tables_that_could_be_misread(text, options, rows):
    assert list(csviter(text, **options)) == rows


def test_a_cell_of_any_size():
    assert list(csviter("a\n" + "x" * 200_000)) == [{"a": "x" * 200_000}]


def test_a_row_that_does_not_fit_is_named_and_skipped(caplog):
    assert list(csviter("a,b\n1\n2,3\n" + "4,5,6\n" * 20)) == [{"a": "2", "b": "3"}]
    assert "line 2 " in caplog.messages[0]
    assert len(caplog.messages) == 11
    assert "21 rows" in caplog.messages[-1]


@given(st.lists(st.tuples(*[st.text('x,;\t|"\r\n \u2028').map("x".__add__)] * 2)))
def test_what_the_csv_module_writes_is_read_back(rows):
    file = io.StringIO()
    csv.writer(file).writerows([("a", "b"), *rows])
    assert [tuple(row.values()) for row in csviter(file.getvalue())] == rows


FEED = '<?xml version="1.0" encoding="{}"?><r><item>Café</item>tail<x><item>Thé</item></x></r>'


@pytest.mark.parametrize(
    "saved",
    [
        FEED.format("latin1"),
        "\n\n" + FEED.format("utf-8"),
        FEED.format("utf-8").encode("utf-8-sig"),
        *(FEED.format(encoding).encode(encoding) for encoding in ("utf-16", "iso-8859-1")),
    ],
)
def test_a_feed_however_it_was_saved(saved):
    nodes = list(xmliter_lxml(saved, "item"))
    assert [node.get() for node in nodes] == ["<item>Café</item>", "<item>Thé</item>"]


def test_a_node_is_a_document_of_its_own():
    text = "<r>" + "".join(f"<item><n>{n}</n></item>" for n in range(5000)) + "</r>"
    found = [node.xpath("//n/text()").getall() for node in xmliter_lxml(text, "item")]
    assert found == [[str(n)] for n in range(5000)]


def test_a_node_keeps_the_nodes_inside_it():
    nodes = xmliter_lxml("<item><item>in</item></item>", "item")
    assert [node.get() for node in nodes] == ["<item>in</item>", "<item><item>in</item></item>"]


def test_namespaces(caplog):
    text = '<r xmlns="urn:a" xmlns:g="urn:g"><e><t>1</t></e><g:e>2</g:e></r>'
    assert [n.xpath("p:t/text()").get() for n in xmliter_lxml(text, "e", "urn:a", "p")] == ["1"]
    assert [n.xpath("text()").get() for n in xmliter_lxml(text, "g:e")] == ["2"]
    assert list(xmliter_lxml(text, "t")) == []
    assert "namespaces = [('n', 'urn:a')]" in caplog.text


def test_entities_read_no_file_and_do_not_explode(tmp_path):
    def read(definitions):
        text = f"<!DOCTYPE r [{definitions}]><r><item>&e9;</item></r>"
        return [node.xpath("string()").get() for node in xmliter_lxml(text, "item")]

    assert read('<!ENTITY e9 "tea">') == ["tea"]
    (tmp_path / "secret").write_text("secret")
    bomb = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 7}">' for n in range(9))
    for definitions in (f'<!ENTITY e9 SYSTEM "{tmp_path}/secret">', f'<!ENTITY e0 "x">{bomb}'):
        assert read(definitions) == ["&e9;"]


@pytest.mark.parametrize(
    ("header", "keys"),
    [
        ("Tea,,,Price", ["Tea", "column 2", "", "Price"]),
        (",,Price,", ["column 1", "", "Price", "column 4"]),
        ("Tea,Town,Price,", ["Tea", "Town", "Price", ""]),
    ],
)
def test_columns_without_a_name_are_kept_and_pointed_out(caplog, header, keys):
    rows = list(csviter(f"{header}\nname,town,net,gross\nAssam,Leeds,4,5\n"))
    assert rows[-1] == dict(zip(keys, ["Assam", "Leeds", "4", "5"], strict=True))
    [warning] = caplog.messages
    assert "two rows" in warning


def test_a_repeated_column_name_is_pointed_out(caplog):
    assert list(csviter("a,a,b\n1,2,3\n")) == [{"a": "2", "b": "3"}]
    assert "several columns called 'a'" in caplog.text


@pytest.mark.parametrize("last", ['3,"4"', '3,"4"\n', "3,4"])
def test_a_quote_that_swallows_the_rest_is_pointed_out(caplog, last):
    assert len(list(csviter(f'a,b\n1,"2\n"\n{last}'))) == 2
    assert not caplog.text
    assert len(list(csviter('a,b\n1,"2 inch\n3,4\n'))) == 1
    assert "never closed, so one value holds the rest of the file: '2 inch" in caplog.text


def test_a_dtd_elsewhere_is_not_read_and_gives_the_entities_of_html(tmp_path):
    (dtd := tmp_path / "r.dtd").write_text('<!ENTITY uuml "secret">')
    text = f'<!DOCTYPE r SYSTEM "{dtd}"><r><item>M&uuml;sli &amp; tea</item><item>b</item></r>'
    nodes = [node.get() for node in xmliter_lxml(text, "item")]
    assert nodes == ["<item>Müsli &amp; tea</item>", "<item>b</item>"]
