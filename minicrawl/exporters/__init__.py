"""Item exporters: each writes items to a binary file in one format."""

from __future__ import annotations

from minicrawl.exporters.base import BaseItemExporter
from minicrawl.exporters.csv import CsvItemExporter, TsvItemExporter
from minicrawl.exporters.json import JsonItemExporter, JsonLinesItemExporter
from minicrawl.exporters.python import (
    MarshalItemExporter,
    PickleItemExporter,
    PprintItemExporter,
    PythonItemExporter,
)
from minicrawl.exporters.spooled import ParquetItemExporter, XlsxItemExporter
from minicrawl.exporters.xml import XmlItemExporter

__all__ = [
    "BaseItemExporter",
    "CsvItemExporter",
    "JsonItemExporter",
    "JsonLinesItemExporter",
    "MarshalItemExporter",
    "ParquetItemExporter",
    "PickleItemExporter",
    "PprintItemExporter",
    "PythonItemExporter",
    "TsvItemExporter",
    "XlsxItemExporter",
    "XmlItemExporter",
]
