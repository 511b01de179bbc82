"""For plug-ins that retire names of their own."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable
from typing import Any

from minicrawl._components.loading import qualified_name
from minicrawl.exceptions import ScrapyDeprecationWarning

# Pairs of an old and a new beginning of a dotted path. Users append to it.
DEPRECATION_RULES: list[tuple[str, str]] = []


def _warn(text: str) -> None:
    warnings.warn(text, ScrapyDeprecationWarning, stacklevel=3)


def attribute(obj: Any, oldattr: str, newattr: str, version: str = "0.12") -> None:
    owner = type(obj).__name__
    _warn(f"{owner}.{oldattr} is deprecated, and goes in {version}. Use {owner}.{newattr}.")


def warn_on_deprecated_spider_attribute(attribute_name: str, setting_name: str) -> None:
    _warn(f"A spider's {attribute_name!r} is deprecated. Put {setting_name} in custom_settings.")


def update_classpath(path: Any) -> Any:
    for old, new in DEPRECATION_RULES if isinstance(path, str) else ():
        if path.startswith(old):
            renamed = new + path.removeprefix(old)
            _warn(f"{path} is deprecated. Use {renamed}.")
            return renamed
    return path


def method_is_overridden(subclass: type, base_class: type, method_name: str) -> bool:
    own, inherited = (getattr(cls, method_name).__code__ for cls in (subclass, base_class))
    return own is not inherited


def argument_is_required(func: Callable[..., Any], arg_name: str) -> bool:
    parameter = inspect.signature(func).parameters.get(arg_name)
    return parameter is not None and parameter.default is parameter.empty


def create_deprecated_class(
    name: str,
    new_class: type,
    clsdict: dict[str, Any] | None = None,
    warn_category: type[Warning] = ScrapyDeprecationWarning,
    warn_once: bool = True,
    old_class_path: str | None = None,
    new_class_path: str | None = None,
    subclass_warn_message: str = "{cls} inherits from {old}, which is deprecated. Use {new}.",
    instance_warn_message: str = "{cls} is deprecated. Use {new}.",
) -> type:
    """An old name for a class. It warns when it is used, and counts the new one as its own."""
    caller = inspect.stack(0)[1].frame.f_globals.get("__name__")
    old_path = old_class_path or f"{caller}.{name}"
    old: list[type] = []  # empty while that class itself is made
    heirs: list[str] = []

    def warn(message: str, user: str) -> None:
        text = message.format(
            cls=user, old=old_path, new=new_class_path or qualified_name(new_class)
        )
        warnings.warn(text, warn_category, stacklevel=3)

    class Retired(type(new_class)):  # type: ignore[misc]
        def __init__(cls, title: str, bases: tuple[type, ...], *rest: Any, **options: Any) -> None:
            super().__init__(title, bases, *rest, **options)
            if old and old[0] in bases:
                if not (warn_once and heirs):
                    warn(subclass_warn_message, qualified_name(cls))
                heirs.append(title)

        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            if cls in old:
                warn(instance_warn_message, old_path)
            return super().__call__(*args, **kwargs)

        def __subclasscheck__(cls, other: type) -> bool:
            return new_class in other.__mro__ if cls in old else super().__subclasscheck__(other)

        def __instancecheck__(cls, instance: Any) -> bool:
            return issubclass(type(instance), cls)

    old.append(Retired(name, (new_class,), {"__module__": caller, **(clsdict or {})}))
    return old[0]
