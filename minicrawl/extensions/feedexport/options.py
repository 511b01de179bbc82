"""Turns the ``FEED*`` settings into one checked description for each feed."""

from __future__ import annotations

import codecs
import io
import json
import logging
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import PurePath
from typing import IO, TYPE_CHECKING, Any

from minicrawl._components.hooks import accepts
from minicrawl._components.loading import build_from_crawler, load_component, qualified_name
from minicrawl._log import hide_passwords
from minicrawl.exceptions import ConfigurationError, NotConfigured
from minicrawl.exporters import BaseItemExporter, CsvItemExporter
from minicrawl.exporters.json import JsonLinesItemExporter
from minicrawl.exporters.spooled import SpooledExporter
from minicrawl.extensions.feedexport.naming import COMPRESSIONS, options_from_name, split_name
from minicrawl.extensions.feedexport.storages import RowStorage
from minicrawl.extensions.postprocessing import CompressionPlugin

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler
    from minicrawl.settings import BaseSettings

logger = logging.getLogger(__name__)

_PARAMETER = re.compile(r"%%|%\((\w+)\)([-+ #0]*\d*(?:\.\d+)?[a-zA-Z])")
_SCHEME = re.compile(r"([a-zA-Z][-+.\w]+):(//)?")
_TYPES: dict[str, Any] = {
    "batch_item_count": int,
    "bom": int,
    "encoding": str | None,
    "escape_formulas": int,
    "fields": list | tuple | Mapping | None,
    "format": str,
    "indent": int | None,
    "item_classes": list | tuple | set | None,
    "item_export_kwargs": Mapping,
    "item_filter": object,
    "overwrite": int,
    "postprocessing": list | tuple | None,
    "store_empty": int,
    "uri_params": object,
}
CHANGE_FIELD = "_change"  # What --since adds to each item.
_OF_FILES = (
    *("batch_item_count", "bom", "encoding", "escape_formulas", "indent", "item_export_kwargs"),
    "postprocessing",
)


class ItemFilter:
    """Decides which items a feed takes: those of its ``item_classes``, or all."""

    def __init__(self, feed_options: dict[str, Any] | None) -> None:
        self.feed_options = feed_options
        paths = (feed_options or {}).get("item_classes") or ()
        self.item_classes = tuple(load_component(path, "FEEDS") for path in paths)

    def accepts(self, item: Any) -> bool:
        return not self.item_classes or isinstance(item, self.item_classes)


def configured_feeds(settings: BaseSettings) -> dict[str, Any]:
    feeds = {str(uri): options for uri, options in settings.getdict("FEEDS").items()}
    if uri := settings["FEED_URI"]:
        feeds.setdefault(str(uri), {"format": settings["FEED_FORMAT"]})
    return feeds


def known_formats(settings: BaseSettings) -> list[str]:
    return [name for name, cls in settings.getwithbase("FEED_EXPORTERS").items() if cls]


def takes_rows(settings: BaseSettings, uri: str) -> bool:
    """Whether the address is a table's. A project may have its own storage for the scheme."""
    match = _SCHEME.match(uri)
    path = match and settings.getwithbase("FEED_STORAGES").get(match[1].lower())
    cls = path and load_component(path, "FEED_STORAGES")
    return isinstance(cls, type) and issubclass(cls, RowStorage)


def _with_change_field(fields: Any) -> Any:
    if CHANGE_FIELD in fields:
        return fields
    if isinstance(fields, Mapping):
        return {**fields, CHANGE_FIELD: CHANGE_FIELD}
    return [*fields, CHANGE_FIELD]


def timestamp(precision: str) -> str:
    return datetime.now(UTC).isoformat(timespec=precision).replace(":", "-")


class FeedConfig:
    """One entry of ``FEEDS``, with its defaults filled in and its classes loaded."""

    def __init__(self, crawler: ICrawler, template: str, given: Any) -> None:
        self.crawler = crawler
        self.template = template
        self.name = hide_passwords(template)
        self.takes_rows = takes_rows(crawler.settings, template)
        if self.takes_rows and isinstance(given, Mapping):
            given = self._for_rows(given)
        self.options = options = self._complete(given)
        if crawler.settings["SINCE_DIR"] and options["fields"]:
            options["fields"] = _with_change_field(options["fields"])
        self.encoding = options["item_export_kwargs"].get("encoding", options["encoding"])
        self.exporter_class = self._exporter_class()
        self.storage_class = self._storage_class()
        self.can_append: bool | None = getattr(self.exporter_class, "can_append", None)
        self._check_compression()
        self.plugins = [
            load_component(each, "FEEDS") for each in options.get("postprocessing") or ()
        ]
        self.filter = load_component(options.get("item_filter") or ItemFilter, "FEEDS")(options)
        self.batch_size: int = options["batch_item_count"]
        self._names = [match[1] for match in _PARAMETER.finditer(template) if match[1]]
        self._uri_params = options["uri_params"] and load_component(options["uri_params"], "FEEDS")
        if self.batch_size and not {"batch_id", "batch_time"}.intersection(self._names):
            raise self.error("has batches, so put %(batch_id)d or %(batch_time)s in its name")
        try:
            codecs.lookup(self.encoding or "utf-8")
            for plugin in self.plugins:
                if getattr(plugin, "__base__", None) is CompressionPlugin:
                    plugin(io.BytesIO(), options).close()
        except Exception as error:
            raise self.error(f"has an option that cannot be used: {error}") from error

    def error(self, problem: str) -> ConfigurationError:
        return ConfigurationError(f"The feed {self.name} {problem.rstrip('.')}.")

    def signature(self) -> dict[str, Any]:
        """What must stay the same for a job to continue this feed."""
        keys = ("encoding", "fields", "batch_item_count", "bom", "item_export_kwargs")
        values = {key: self.options.get(key) for key in keys}
        values["format"] = qualified_name(self.exporter_class)
        values["postprocessing"] = [qualified_name(plugin) for plugin in self.plugins]
        return {
            key: json.dumps(value, default=lambda other: type(other).__name__)
            for key, value in values.items()
        }

    def parameters(self, time: str, batch_id: int) -> dict[str, Any]:
        """The values of the URI's parameters, in a form that a job can store."""
        spider = self.crawler.spider
        wanted = dir(spider) if self._uri_params else self._names
        values = {name: getattr(spider, name) for name in wanted if hasattr(spider, name)}
        values.update(time=time, batch_time=timestamp("microseconds"), batch_id=batch_id)
        if self._uri_params:
            values = self._uri_params(values, spider) or values
        for name in self._names:
            if name not in values:
                raise self.error(f"uses %({name})s, which the spider lacks. Pass -a {name}=VALUE")
        return {
            name: values[name] if isinstance(values[name], int | float) else str(values[name])
            for name in self._names
        }

    def expand(self, parameters: dict[str, Any]) -> str:
        try:
            return _PARAMETER.sub(lambda match: match[0] % parameters, self.template)
        except (TypeError, ValueError) as error:
            raise self.error(f"has a parameter that does not fit its value: {error}") from error

    def build_storage(self, uri: str) -> Any:
        cls = self.storage_class
        takes_options = accepts(getattr(cls, "from_crawler", cls), "feed_options")
        extra = {"feed_options": self.options} if takes_options else {}
        try:
            return build_from_crawler(cls, self.crawler, uri, **extra)
        except NotConfigured as error:
            raise self.error(f"cannot use {cls.__name__}: {error}") from error

    def build_exporter(self, file: IO[bytes]) -> Any:
        options = self.options
        arguments = {key: options[key] for key in ("encoding", "indent")}
        arguments["fields_to_export"] = options["fields"]
        if self.is_a(CsvItemExporter):
            arguments |= {key: options[key] for key in ("bom", "escape_formulas") if key in options}
        arguments |= options["item_export_kwargs"]
        try:
            return build_from_crawler(self.exporter_class, self.crawler, file, **arguments)
        except ConfigurationError as error:
            raise ConfigurationError(f"The feed {self.name} cannot be written. {error}") from error
        except (TypeError, ValueError) as error:
            raise self.error(f"has options that its exporter refuses: {error}") from error

    @property
    def takes_plain_lines(self) -> bool:
        """Whether each item's bytes are those of a ``LineEncoder``, which any process can make."""
        is_filtered = type(self.filter) is not ItemFilter or self.filter.item_classes
        has_options = self.options["fields"] or self.options["item_export_kwargs"]
        is_utf8 = self.encoding in (None, "utf-8") and not self.options.get("bom")
        is_lines = self.exporter_class is JsonLinesItemExporter
        return is_lines and is_utf8 and not (is_filtered or has_options)

    def is_a(self, *classes: type) -> bool:
        return isinstance(self.exporter_class, type) and issubclass(self.exporter_class, classes)

    def exporter_defines(self, method: str) -> bool:
        inherited = getattr(BaseItemExporter, method)
        return getattr(self.exporter_class, method, inherited) is not inherited

    def _check_compression(self) -> None:
        """The name chooses it only where the name chooses the format too."""
        compression = split_name(self.template)[1]
        if compression is None or self.takes_rows:
            return
        plugins = self.options.get("postprocessing")
        if plugins == [COMPRESSIONS[compression]] and self.is_a(SpooledExporter):
            raise self.error(f"has a format that is compressed already. Leave out .{compression}")
        classes = (self.exporter_class, self.storage_class)  # A user's own may be compressing.
        if plugins is None and all(cls.__module__.startswith("minicrawl.") for cls in classes):
            logger.warning(
                "The feed %s is not compressed, since its format is stated. "
                "Leave the format to the name, or put %s in its postprocessing.",
                *(self.name, COMPRESSIONS[compression]),
            )

    def _for_rows(self, given: Mapping[str, Any]) -> dict[str, Any]:
        if given.get("format") not in (None, "table"):
            raise self.error("is a table, which has no format. Leave that option out")
        for key in _OF_FILES:
            if given.get(key):
                raise self.error(f"is a table, and {key} is for files. Leave that option out")
        for key in ("table", "key"):
            if key in given:
                raise self.error(f"takes {key} in its address, as in ?table=products&key=sku")
        return {**given, "format": "table", "batch_item_count": 0, "encoding": "utf-8"}

    def _complete(self, given: Any) -> dict[str, Any]:
        if isinstance(given, Mapping) and given.get("format") is None:
            named = options_from_name(self.template, known_formats(self.crawler.settings))
            unknown = PurePath(self.template).suffix[1:].lower()
            given = {**named, **given, "format": named.get("format", unknown)}
        if not isinstance(given, Mapping) or not given["format"]:
            if _SCHEME.match(self.template):
                self._storage_class()  # An unknown scheme is the likelier cause.
            raise self.error('needs options that name its format, such as {"format": "json"}')
        for key, value in given.items():
            if not isinstance(value, _TYPES.get(key, object)):
                raise self.error(f"cannot have {key}={value!r}: that is the wrong type")
            if key not in _TYPES:  # Plug-ins and storages have options of their own.
                from difflib import get_close_matches

                for likely in get_close_matches(key, _TYPES, 1, 0.8):
                    logger.warning(
                        "Feed %s: no option %r. Did you mean %r?", self.name, key, likely
                    )
        settings = self.crawler.settings
        indent = settings["FEED_EXPORT_INDENT"]
        return {
            "batch_item_count": settings.getint("FEED_EXPORT_BATCH_ITEM_COUNT"),
            "encoding": settings["FEED_EXPORT_ENCODING"],
            "fields": settings.getdictorlist("FEED_EXPORT_FIELDS") or None,
            "indent": None if indent is None else settings.getint("FEED_EXPORT_INDENT"),
            "item_export_kwargs": {},
            "store_empty": settings.getbool("FEED_STORE_EMPTY"),
            "uri_params": settings["FEED_URI_PARAMS"],
            **given,
        }

    def _exporter_class(self) -> Any:
        if self.takes_rows:
            return self._storage_class().exporter_class
        known, wanted = self._enabled("FEED_EXPORTERS"), self.options["format"]
        if wanted not in known:
            raise self.error(
                f"has the unknown format {wanted!r}. "
                f"Use one of {', '.join(sorted(known))}, or add yours to FEED_EXPORTERS"
            )
        return load_component(known[wanted], "FEED_EXPORTERS")

    def _storage_class(self) -> Any:
        known, match = self._enabled("FEED_STORAGES"), _SCHEME.match(self.template)
        scheme = match[1].lower() if match and (match[2] or match[1].lower() in known) else ""
        if scheme not in known:
            raise self.error(
                f"has the unknown scheme {scheme!r}. Use a path or one of "
                f"{', '.join(sorted(filter(None, known)))}, or add yours to FEED_STORAGES"
            )
        return load_component(known[scheme], "FEED_STORAGES")

    def _enabled(self, setting: str) -> dict[str, Any]:
        entries = self.crawler.settings.getwithbase(setting).items()
        return {key: value for key, value in entries if value is not None}
