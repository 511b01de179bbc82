import csv
import io
import json
import marshal
import pickle
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from minicrawl import Field, Item, Request, exporters
from minicrawl.exporters import CsvItemExporter, JsonItemExporter, XmlItemExporter
from minicrawl.utils.serialize import ScrapyJSONEncoder


class Book(Item):
    title = Field()
    price = Field(serializer=lambda value: f"${value}")
    tags = Field()


@dataclass
class Point:
    x: int


ODD = {
    "day": date(2024, 2, 29),
    "sum": Decimal("-1.10"),
    "set": {3, 1},
    "text": "é".encode(),
    "raw": b"\xff",
    "point": Point(1),
    "books": [Book(title="T")],
}


def written(cls, items, **options):
    file = io.BytesIO()
    exporter = cls(file, **options)
    exporter.start_exporting()
    for item in items:
        exporter.export_item(item)
    exporter.finish_exporting()
    return file.getvalue()


def rows(items, **options):
    text = written(CsvItemExporter, items, **options).decode()
    return list(csv.reader(io.StringIO(text, newline="")))


@pytest.mark.parametrize(
    ("indent", "expected"),
    [
        (None, b'[{"a": 1, "b": 2},{}]'),
        (0, b'[\n{"a": 1, "b": 2},\n{}\n]'),
        (1, b'[\n{\n "a": 1,\n "b": 2\n},\n{}\n]'),
    ],
)
def test_json_layout(indent, expected):
    assert written(JsonItemExporter, [{"a": 1, "b": 2}, {}], indent=indent) == expected


def test_json_takes_odd_values():
    extra = {"nan": [float("nan"), Point(float("-inf"))], "keys": {date(2024, 1, 2): 1}}
    assert json.loads(written(exporters.JsonLinesItemExporter, [ODD | extra])) == {
        "day": "2024-02-29",
        "sum": "-1.10",
        "set": [1, 3],
        "text": "é",
        "raw": "base64:/w==",
        "point": {"x": 1},
        "books": [{"title": "T"}],
        "nan": [None, {"x": None}],
        "keys": {"2024-01-02": 1},
    }


@pytest.mark.parametrize("encoding", [None, "utf-8", "latin-1", "utf-16"])
def test_json_escapes_what_the_encoding_lacks(encoding):
    items = [{"a": "é😀 \ud800"}] * 2
    data = written(JsonItemExporter, items, encoding=encoding)
    assert json.loads(data.decode(encoding or "ascii")) == items


def test_the_encoder_works_with_json_dumps():
    values = [datetime(2024, 1, 2, 3, 4), Request("http://a.test/")]
    text = json.dumps(values, cls=ScrapyJSONEncoder)
    assert text == '["2024-01-02T03:04:00", "<Request GET http://a.test/>"]'


def test_fields_are_serialized_chosen_and_renamed():
    book = Book(price=3, title="T")
    python = exporters.PythonItemExporter
    assert list(python().export_item(book).items()) == [("title", "T"), ("price", "$3")]
    assert python(export_empty_fields=True).export_item(book)["tags"] is None
    chosen = python(fields_to_export={"price": "Cost", "tags": "Tags"})
    assert chosen.export_item(book) == {"Cost": "$3"}
    nested = python().export_item({"in": (book, Point(b"x"))})
    assert nested == {"in": [{"title": "T", "price": "$3"}, {"x": "x"}]}


def test_a_subclass_serializes_the_fields_of_plain_dicts():
    class Shouting(exporters.JsonLinesItemExporter):
        def serialize_field(self, field, name, value):
            return value.upper()

    assert written(Shouting, [{"a": "x"}]) == b'{"a": "X"}\n'


def test_an_unknown_option_is_named():
    with pytest.raises(TypeError, match="colour"):
        XmlItemExporter(io.BytesIO(), colour=1)


def test_pythons_own_formats():
    book, plain = Book(price=3), {"price": "$3"}
    assert pickle.loads(written(exporters.PickleItemExporter, [book])) == plain
    assert marshal.loads(written(exporters.MarshalItemExporter, [book])) == plain
    assert written(exporters.PprintItemExporter, [book]) == b"{'price': '$3'}\n"


def test_csv_takes_odd_values():
    item = ODD | {"words": ["a", "b"], "commas": ["a,b", "c"], "none": None}
    assert rows([item])[1] == [
        *("2024-02-29", "-1.10", "[1, 3]", "é", "base64:/w==", '{"x": 1}', '[{"title": "T"}]'),
        *("a,b", '["a,b", "c"]', ""),
    ]


@pytest.mark.parametrize("text", ["=1+1", "+SUM(A1)", "-2+3", "@A1", "\t=1", " =1", "-1+cmd|x"])
def test_csv_keeps_formulas_as_text(text):
    assert rows([{text: text, "list": [text]}]) == [[f"'{text}", "list"], [f"'{text}"] * 2]
    assert rows([{"a": text}], escape_formulas=False)[1] == [text]


@pytest.mark.parametrize("value", [-5, -1.5, "-5", "-1,234.50", "-1e-3", "+3%", "-", "a=b"])
def test_csv_leaves_numbers_and_plain_text(value):
    assert rows([{"a": value}])[1] == [str(value)]


def test_csv_options():
    options = {"delimiter": ";", "join_multivalued": "|", "bom": True}
    data = written(CsvItemExporter, [Book(tags=["a", "b"])] * 2, **options)
    assert data.decode() == "\ufefftitle;price;tags\r\n;;a|b\r\n;;a|b\r\n"
    assert rows([{"a": 1}], include_headers_line=False) == [["1"]]
    assert rows([], fields_to_export=["a"]) == [["a"]]
    assert rows([{"a": "é"}], encoding="ascii", errors="replace")[1] == ["?"]


def test_csv_on_a_plain_file_says_which_late_fields_it_leaves_out(caplog):
    assert rows([{"a": 1}, {"a": 2, "late": 3}]) == [["a"], ["1"], ["2"]]
    assert "late" in caplog.text


def test_xml_layout():
    data = written(XmlItemExporter, [{"a": ["<"]}], indent=1, root_element="r", item_element="i")
    assert data.decode().splitlines() == [
        '<?xml version="1.0" encoding="utf-8"?>',
        *("<r>", " <i>", "  <a>", "   <value>&lt;</value>", "  </a>", " </i>", "</r>"),
    ]


def test_xml_takes_odd_names_and_values():
    item = ODD | {"unit price": "a\x00\r", "1:b": ""}
    [element] = ElementTree.fromstring(written(XmlItemExporter, [item]))
    assert element.find("unit_price").attrib == {"name": "unit price"}
    paths = ["unit_price", "_1_b", "day", "set/value", "raw", "point/x", "books/value/title"]
    texts = ["a␀\r", "", "2024-02-29", "1", "base64:/w==", "1", "T"]
    assert [element.findtext(path) for path in paths] == texts


@given(st.dictionaries(st.text(), st.text()), st.sampled_from(["utf-8", "iso-8859-1"]))
def test_xml_is_always_well_formed(item, encoding):
    [element] = ElementTree.fromstring(written(XmlItemExporter, [item], encoding=encoding))
    assert len(element) == len(item)


def test_an_xml_subclass_declares_a_namespace():
    class Shop(XmlItemExporter):
        def start_exporting(self):
            self.xg.startElement("items", {"xmlns:g": "urn:g"})

    assert ElementTree.fromstring(written(Shop, [{"g:id": 1}]))[0][0].tag == "{urn:g}id"
