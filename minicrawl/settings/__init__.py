"""Settings: a mapping in which a value gives way only to one of the same or a higher priority."""

from __future__ import annotations

import copy
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar

from minicrawl._components.loading import load_object
from minicrawl.exceptions import ConfigurationError
from minicrawl.settings import default_settings

__all__ = [
    "SETTINGS_PRIORITIES",
    "BaseSettings",
    "Settings",
    "SettingsAttribute",
    "get_settings_priority",
    "iter_default_settings",
    "overridden_settings",
]

T = TypeVar("T")
SettingsT = TypeVar("SettingsT", bound="BaseSettings")
Priority = int | str

SETTINGS_PRIORITIES = {
    "default": 0,
    "command": 10,
    "addon": 15,
    "project": 20,
    "spider": 30,
    "cmdline": 40,
}


def get_settings_priority(priority: Priority) -> int:
    return SETTINGS_PRIORITIES[priority] if isinstance(priority, str) else priority


@dataclass
class SettingsAttribute:
    value: Any
    priority: int

    def set(self, value: Any, priority: int) -> None:
        """Take the value, unless the present one has a higher priority."""
        if priority >= self.priority:
            is_table = isinstance(self.value, BaseSettings)
            self.value = BaseSettings(value, priority) if is_table else value
            self.priority = priority


class BaseSettings(MutableMapping[Any, Any]):
    """Settings without defaults. A missing name reads as None."""

    def __init__(self, values: Any = None, priority: Priority = "project") -> None:
        self.frozen = False
        self.attributes: dict[Any, SettingsAttribute] = {}
        self._read: set[Any] = set()  # Copies share it.
        self.update(values, priority)

    # Reading

    def was_read(self, name: Any) -> bool:
        return name in self._read

    @contextmanager
    def _watch_reads(self) -> Iterator[set[Any]]:
        """Gives the names that are read in the block."""
        before = self._read
        self._read = set()
        try:
            yield self._read
        finally:
            before |= self._read
            self._read = before

    def __getitem__(self, name: Any) -> Any:
        self._read.add(name)
        attribute = self.attributes.get(name) or self.attributes.get(self._key_for(name))
        return None if attribute is None else attribute.value

    def __contains__(self, name: object) -> bool:
        return name in self.attributes or self._key_for(name) in self.attributes

    def _key_for(self, name: Any) -> Any:
        """In a table of components, Scrapy's path to a built-in one finds it under our path."""
        if not (isinstance(name, str) and name.startswith("scrapy.")) or name in self.attributes:
            return name
        # Only namesakes are imported, since the others may be extras that this crawl leaves alone.
        ending = name[name.rindex(".") :]
        ours = (key for key in self.attributes if str(key).startswith("minicrawl."))
        namesakes = (key for key in ours if key.endswith(ending))
        return next((key for key in namesakes if _component(key) is _component(name)), name)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.attributes)

    def __len__(self) -> int:
        return len(self.attributes)

    def get(self, name: Any, default: Any = None) -> Any:
        value = self[name]
        return default if value is None else value

    def getbool(self, name: Any, default: bool = False) -> bool:
        return self._convert(name, default, _to_bool, "True, False, 1 or 0")

    def getint(self, name: Any, default: int = 0) -> int:
        return self._convert(name, default, int, "a whole number")

    def getfloat(self, name: Any, default: float = 0.0) -> float:
        return self._convert(name, default, float, "a number")

    def getlist(self, name: Any, default: Any = None) -> list[Any]:
        return self._convert(name, default, _to_list, "a list, or values separated by commas")

    def getdict(self, name: Any, default: Any = None) -> dict[Any, Any]:
        return self._convert(name, default, _to_dict, "a dict, or a JSON object")

    def getdictorlist(self, name: Any, default: Any = None) -> Any:
        value = self.get(name, default)
        if isinstance(value, str):
            with suppress(ValueError):
                if isinstance(parsed := json.loads(value), dict | list):
                    return parsed
            return value.split(",")
        if isinstance(value, tuple):
            return list(value)
        return {} if value is None else copy.deepcopy(value)

    def getwithbase(self, name: str) -> BaseSettings:
        """The dict called ``name``, merged over the one called ``name_BASE``."""
        return BaseSettings({**self.getdict(f"{name}_BASE"), **self.getdict(name)})

    def get_component_priority_dict_with_base(self, name: str) -> BaseSettings:
        """Like ``getwithbase``, but a class and any path to it are the same key."""
        entries = [*self.getdict(f"{name}_BASE").items(), *self.getdict(name).items()]
        return BaseSettings(dict({_component(key): (key, rank) for key, rank in entries}.values()))

    def getpriority(self, name: Any) -> int | None:
        return self.attributes[self._key_for(name)].priority if name in self else None

    def maxpriority(self) -> int:
        return max((attribute.priority for attribute in self.attributes.values()), default=0)

    def _convert(self, name: Any, default: Any, convert: Callable[[Any], T], wanted: str) -> T:
        value = self.get(name, default)
        try:
            return convert(value)
        except (TypeError, ValueError):
            raise ConfigurationError(
                f"The setting {name} must be {wanted}, not {value!r}."
            ) from None

    # Writing

    def set(self, name: Any, value: Any, priority: Priority = "project") -> None:
        self._check_not_frozen()
        level = get_settings_priority(priority)
        old = self.attributes.get(name)
        if old is not None and level < old.priority:
            return
        if old is not None and isinstance(old.value, BaseSettings):
            try:
                value = BaseSettings(value, level)
            except (TypeError, ValueError):
                raise ConfigurationError(
                    f"The setting {name} must be a dict, or a JSON object, not {value!r}."
                ) from None
        self.attributes[name] = SettingsAttribute(value, level)

    def __setitem__(self, name: Any, value: Any) -> None:
        self.set(name, value)

    def setdefault(self, name: Any, default: Any = None, priority: Priority = "project") -> Any:
        if name not in self:
            self.set(name, default, priority)
        return self[name]

    def update(self, values: Any = None, priority: Priority = "project") -> None:  # type: ignore[override]
        """Set many values: a dict, a JSON object, or settings, which keep their own priorities."""
        self._check_not_frozen()
        if isinstance(values, BaseSettings):
            for name, attribute in values.attributes.items():
                self.set(name, attribute.value, attribute.priority)
        else:
            for name, value in _to_dict(values).items():
                self.set(name, value, priority)

    def setdict(self, values: Any, priority: Priority = "project") -> None:
        self.update(values, priority)

    def setmodule(self, module: ModuleType | str, priority: Priority = "project") -> None:
        self.update(
            _constants(import_module(module) if isinstance(module, str) else module), priority
        )

    def delete(self, name: Any, priority: Priority = "project") -> None:
        self._check_not_frozen()
        name = self._key_for(name)
        if get_settings_priority(priority) >= self.attributes[name].priority:
            del self.attributes[name]

    def __delitem__(self, name: Any) -> None:
        self._check_not_frozen()
        del self.attributes[self._key_for(name)]

    def pop(self, name: Any, *default: Any) -> Any:
        if name not in self and default:
            return default[0]
        self._check_not_frozen()
        return self.attributes.pop(self._key_for(name)).value

    # Changing a list or a dict, whatever its priority: this is for add-ons

    def add_to_list(self, name: Any, item: Any) -> None:
        if item not in (items := self.getlist(name)):
            self._revise(name, [*items, item])

    def remove_from_list(self, name: Any, item: Any) -> None:
        if item not in (items := self.getlist(name)):
            raise ValueError(f"{item!r} is not in the setting {name}")
        self._revise(name, [other for other in items if other != item])

    def set_in_component_priority_dict(self, name: Any, cls: type, priority: int | None) -> None:
        self._revise(name, {**self._components_but(name, cls), cls: priority})

    def setdefault_in_component_priority_dict(
        self, name: Any, cls: type, priority: int | None
    ) -> None:
        if all(_component(key) != cls for key in self.getdict(name)):
            self.set_in_component_priority_dict(name, cls, priority)

    def replace_in_component_priority_dict(
        self, name: Any, old_cls: type, new_cls: type, priority: int | None = None
    ) -> None:
        ranks = {_component(key): rank for key, rank in self.getdict(name).items()}
        if ranks.get(old_cls) is None:
            raise KeyError(f"{old_cls} is not enabled in the setting {name}")
        rank = ranks[old_cls] if priority is None else priority
        self._revise(name, {**self._components_but(name, old_cls), new_cls: rank})

    def _components_but(self, name: Any, cls: type) -> dict[Any, Any]:
        return {key: rank for key, rank in self.getdict(name).items() if _component(key) != cls}

    def _revise(self, name: Any, value: Any) -> None:
        self.set(name, value, self.getpriority(name) or 0)

    # Copying and freezing

    def copy(self: SettingsT) -> SettingsT:
        """A copy that shares no container of values. Other objects, such as locks, are shared."""
        twin = copy.copy(self)
        twin.attributes = {
            name: SettingsAttribute(_copy_containers(attribute.value), attribute.priority)
            for name, attribute in self.attributes.items()
        }
        return twin

    def copy_to_dict(self) -> dict[Any, Any]:
        return {
            name: value.copy_to_dict() if isinstance(value, BaseSettings) else value
            for name, value in self.copy().items()
        }

    def freeze(self) -> None:
        self.frozen = True

    def frozencopy(self: SettingsT) -> SettingsT:
        twin = self.copy()
        twin.freeze()
        return twin

    def _check_not_frozen(self) -> None:
        if self.frozen:
            raise TypeError(
                "Settings cannot change once the crawl has started. "
                "Set them in custom_settings, update_settings() or the spider's from_crawler()."
            )


class Settings(BaseSettings):
    """Settings that start from minicrawl's defaults."""

    def __init__(self, values: Any = None, priority: Priority = "project") -> None:
        super().__init__()
        for name, value in iter_default_settings():
            own = BaseSettings(value, "default") if isinstance(value, dict) else copy.copy(value)
            self.set(name, own, "default")
        self.update(values, priority)


def iter_default_settings() -> Iterable[tuple[str, Any]]:
    return _constants(default_settings).items()


def overridden_settings(settings: Mapping[Any, Any]) -> Iterable[tuple[str, Any]]:
    """The built-in settings, dicts apart, that differ from their defaults."""
    return [
        (name, settings[name])
        for name, default in iter_default_settings()
        if not isinstance(default, dict) and settings[name] != default
    ]


def _constants(module: ModuleType) -> dict[str, Any]:
    return {name: getattr(module, name) for name in dir(module) if name.isupper()}


def _to_bool(value: Any) -> bool:
    if isinstance(value, str) and value.lower() in ("true", "false"):
        return value.lower() == "true"
    return bool(int(value))


def _to_list(value: Any) -> list[Any]:
    if not value:
        return []
    return value.split(",") if isinstance(value, str) else list(value)


def _to_dict(value: Any) -> dict[Any, Any]:
    if value is None:
        return {}
    return dict(json.loads(value) if isinstance(value, str) else value)


def _component(key: Any) -> Any:
    """What a key of a priority dict names; the key itself when that cannot be imported."""
    try:
        return load_object(key)
    except Exception:
        return key


def _copy_containers(value: Any) -> Any:
    if isinstance(value, BaseSettings):
        return value.copy()
    if type(value) is dict:
        return {key: _copy_containers(inner) for key, inner in value.items()}
    if type(value) in (list, set):
        return type(value)(map(_copy_containers, value))
    return value
