import json
from dataclasses import dataclass, field
from io import BytesIO

import pytest

from minicrawl import Field, Item
from minicrawl.exporters import CsvItemExporter, JsonItemExporter, JsonLinesItemExporter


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
