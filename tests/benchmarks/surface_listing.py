"""Prints, as JSON, the public names of the Scrapy that is installed. surface.py runs it.

A name is public if no part of its path begins with an underscore, and its module defines it or
lists it in ``__all__``. Names for type checkers alone (TypeVars, unions, aliases) are left out.
"""

import dis
import inspect
import json
import sys
import typing
import warnings
from importlib import import_module
from itertools import pairwise
from pathlib import Path

CONSTRUCTOR = "__init__"


def module_names(root):
    for path in sorted(root.rglob("*.py")):
        parts = [
            part for part in path.relative_to(root).with_suffix("").parts if part != "__init__"
        ]
        if not any(part.startswith("_") or part == "templates" for part in parts):
            yield ".".join(["scrapy", *parts])


def assigned_names(module):
    """What the module binds by other means than an import or a loop."""
    steps = list(dis.get_instructions(module.__spec__.loader.get_code(module.__name__)))
    steps = [step for step in steps if step.opname != "EXTENDED_ARG"]
    return {
        step.argval
        for before, step in pairwise(steps)
        if step.opname in ("STORE_NAME", "STORE_GLOBAL")
        and not before.opname.startswith(("IMPORT", "FOR_ITER"))
    }


def is_for_types(value):
    return isinstance(value, typing.TypeVar | typing.ParamSpec) or typing.get_origin(value)


def parameters(function):
    """Each named parameter, with its position if it has one, and whether a keyword gives it."""
    try:
        listed = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [
        (
            each.name,
            None if each.kind is each.KEYWORD_ONLY else n,
            each.kind != each.POSITIONAL_ONLY,
        )
        for n, each in enumerate(listed)
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        and each.name not in ("self", "cls", "mcs")
        and not each.name.startswith("_")
    ]


def members(cls):
    found = {}
    for base in reversed(cls.__mro__):
        if base.__module__.partition(".")[0] != "scrapy":
            continue
        for name, raw in vars(base).items():
            if name == CONSTRUCTOR or not name.startswith("_"):
                value = getattr(cls, name, None)
                is_method = inspect.isroutine(value)
                found[name] = {
                    "parameters": parameters(value) if is_method else [],
                    "of_instance": not is_method and hasattr(type(raw), "__get__"),
                }
    return found


def describe(module):
    listed = {}
    for name in sorted(assigned_names(module) | set(getattr(module, "__all__", ()))):
        value = vars(module).get(name, typing.AnyStr)
        if name.startswith("_") or is_for_types(value):
            continue
        # Members are listed once: where they are defined, unless that module is private.
        home = str(getattr(value, "__module__", ""))
        is_own = home == module.__name__ or (home.startswith("scrapy.") and "._" in home)
        listed[name] = {
            "parameters": parameters(value) if is_own and inspect.isfunction(value) else [],
            "members": members(value) if is_own and inspect.isclass(value) else {},
        }
    return listed


def main():
    warnings.simplefilter("ignore")
    scrapy = import_module("scrapy")
    modules = {}
    for name in module_names(Path(scrapy.__file__).parent):
        try:
            modules[name] = describe(import_module(name))
        except ImportError as error:
            print(f"Only the name of {name} is checked: {error}", file=sys.stderr)
            modules[name] = {}
    json.dump({"version": scrapy.__version__, "modules": modules}, sys.stdout)


if __name__ == "__main__":
    main()
