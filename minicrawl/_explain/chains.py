"""The components that a crawl would have, in the order that they are called."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from minicrawl._components.loading import build_from_crawler, load_component, qualified_name
from minicrawl._explain.snapshots import snapshot
from minicrawl.exceptions import NotConfigured
from minicrawl.extensions import ExtensionManager
from minicrawl.extensions.typos import DOWNLOADER_HOOKS, PIPELINE_HOOKS, SPIDER_HOOKS
from minicrawl.middleware import in_priority_order
from minicrawl.settings import BaseSettings, Settings

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

# In the order that a crawl builds them.
CHAINS = {
    "EXTENSIONS": ((), "act on signals"),
    "DOWNLOADER_MIDDLEWARES": (
        DOWNLOADER_HOOKS,
        "a request goes down this list; its response or exception comes back up",
    ),
    "SPIDER_MIDDLEWARES": (
        SPIDER_HOOKS,
        "a response goes down this list; the spider's output or exception comes back up",
    ),
    "ITEM_PIPELINES": (PIPELINE_HOOKS, "an item goes down this list"),
}
_TWINS = {  # A class that has both of a pair is called through only one.
    "process_spider_output_async": "process_spider_output",
    "process_start_requests": "process_start",
}
_SOURCES = {0: "default", 10: "command", 15: "add-on", 20: "project", 30: "spider", 40: "-s"}

Row = tuple[str, str, str, str]  # the priority, the name, where it was set, its hooks or trouble


class _NotingSettings(Settings):
    """A component that is off seldom says why, but the settings that it has just read do."""

    last_read: dict[Any, None]

    def __getitem__(self, name: Any) -> Any:
        self.last_read[name] = None
        return super().__getitem__(name)


class Chains:
    """Builds the components as a crawl does, and opens none."""

    def __init__(self, crawler: ICrawler, project: BaseSettings, arguments: dict[str, str]) -> None:
        self.all_can_be_built = True
        self._crawler, self._project = crawler, project
        self._settings = settings = _NotingSettings()
        vars(settings).update(vars(crawler.settings), last_read={})
        crawler.settings = settings
        crawler.spider = crawler.spidercls.from_crawler(crawler, **arguments)
        self._before_addons = settings.copy()
        crawler.addons.load_settings(settings)

    def lines(self, builds_pipelines: bool) -> Iterator[str]:
        chains = {
            name: list(self._rows(name, builds_pipelines or name != "ITEM_PIPELINES"))
            for name in CHAINS
        }
        width = max(len(row[1]) for rows in chains.values() for row in rows)
        for name in sorted(chains, key=lambda name: name == "EXTENSIONS"):
            yield from ("", f"{name}: {CHAINS[name][1] if chains[name] else 'none'}")
            for priority, component, source, note in chains[name]:
                yield f"{priority:>6} {component:<{width}}  {source:<8} {note}".rstrip()

    def _rows(self, setting: str, builds: bool) -> Iterator[Row]:
        priorities = self._settings.get_component_priority_dict_with_base(setting)
        built = []
        for key in in_priority_order(priorities, setting):
            priority, note = str(priorities[key]), ""
            try:
                component = load_component(key, setting)
                self._settings.last_read.clear()
                if builds:
                    built.append(component := build_from_crawler(component, self._crawler))
                hooks = [hook for hook in CHAINS[setting][0] if getattr(component, hook, None)]
                note = ", ".join(hook for hook in hooks if _TWINS.get(hook) not in hooks)
            except NotConfigured as reason:
                note = f"off: {str(reason) or self._empty_settings() or 'it raised NotConfigured'}"
            except Exception as error:
                self.all_can_be_built = False
                note = f"broken: {type(error).__name__}: {error}"
            yield priority, _name(key), self._source(setting, key), note
        if setting == "EXTENSIONS":
            self._crawler.extensions = ExtensionManager(*built, crawler=self._crawler)
        for key in (key for key, priority in priorities.items() if priority is None):
            yield "-", _name(key), self._source(setting, key), "off: its priority is None"
        names = set(map(_name, priorities))
        for key, priority in self._project.getdict(setting).items():
            if priority is not None and _name(key) not in names:
                source = "-s" if self._project.getpriority(setting) == 40 else "project"
                yield "-", _name(key), source, f"off: the spider's {setting} replaces that dict"

    def _empty_settings(self) -> str:
        values = {name: self._settings.get(name) for name in list(self._settings.last_read)}
        shown = snapshot({n: v for n, v in values.items() if not v or str(v) in ("0", "False")})
        return ", ".join(f"{name.removeprefix('field ')} = {v.text}" for name, v in shown.items())

    def _source(self, setting: str, key: Any) -> str:
        name = setting if key in self._settings.getdict(setting) else f"{setting}_BASE"
        if self._before_addons.getdict(name).get(key, "") != self._settings.getdict(name)[key]:
            return "add-on"
        level = self._settings.getpriority(name) or 0
        return _SOURCES.get(level, str(level))


def _name(key: Any) -> str:
    """A built-in goes by its class name, and any other component by its whole path."""
    path = key if isinstance(key, str) else qualified_name(key)
    return path.rpartition(".")[2] if path.startswith(("minicrawl.", "scrapy.")) else path
