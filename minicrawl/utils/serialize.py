"""JSON for the values that items hold."""

from minicrawl.exporters.values import ScrapyJSONEncoder

__all__ = ["ScrapyJSONEncoder"]
