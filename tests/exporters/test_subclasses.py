import json
from dataclasses import dataclass, field
from io import BytesIO
from xml.sax.saxutils import XMLGenerator

import pytest

from minicrawl import Field, Item
from minicrawl.exporters import (
    CsvItemExporter,
    JsonItemExporter,
    JsonLinesItemExporter,
    XmlItemExporter,
)


class Declared(Item):
    price = Field(serializer="£{}".format)


@dataclass
class Data:
    price: int = field(metadata={"serializer": "£{}".format})


class OwnSetUp(JsonItemExporter):
    def __init__(self, file, **kwargs):
        self._configure(kwargs)
        self.file, self.first_item = file, True
        self.encoder = json.JSONEncoder(ensure_ascii=False)


class LateEncoding(JsonLinesItemExporter):
    def __init__(self, file):
        super().__init__(file, ensure_ascii=False)
        self.encoding = "latin-1"


@pytest.mark.parametrize("item", [Declared(price=3), Data(3)])
@pytest.mark.parametrize(
    ("cls", "expected"),
    [(OwnSetUp, '[{"price": "£3"}]'.encode()), (LateEncoding, b'{"price": "\xa33"}\n')],
)
def test_serializers_apply_in_subclasses_that_set_themselves_up(cls, expected, item):
    file = BytesIO()
    exporter = cls(file)
    exporter.start_exporting()
    exporter.export_item(item)
    exporter.finish_exporting()
    assert file.getvalue() == expected


def test_a_pipeline_flushes_each_row_through_the_stream(tmp_path):
    with (tmp_path / "teas.csv").open("wb") as file:
        (exporter := CsvItemExporter(file)).export_item({"n": 1})
        exporter.stream.flush()
        assert (tmp_path / "teas.csv").read_bytes() == b"n\r\n1\r\n"


class OwnGenerator(XmlItemExporter):
    def __init__(self, file, **options):
        self._configure(options)
        self.xg = XMLGenerator(file, "utf-8")


class Cdata(XMLGenerator):
    def characters(self, content):
        self.ignorableWhitespace(f"<![CDATA[{content}]]>" if content.strip() else content)


class SwappedGenerator(XmlItemExporter):
    def __init__(self, file, **options):
        super().__init__(file, **options)
        self.xg = Cdata(file, "utf-8")


def exported(cls, item):
    file = BytesIO()
    exporter = cls(file, indent=2)
    exporter.start_exporting()
    exporter.export_item(item)
    exporter.finish_exporting()
    return file.getvalue()


def test_an_xml_exporter_with_its_own_generator_writes_the_same():
    item = {"unit price": "£3 < 4\0", "tags": ["a", {"b": 1}]}
    assert exported(OwnGenerator, item) == exported(XmlItemExporter, item)


def test_all_xml_goes_through_a_generator_that_a_subclass_has_set():
    assert b"<name><![CDATA[a<b]]></name>" in exported(SwappedGenerator, {"name": "a<b"})
