from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

from minicrawl.shell import consoles

Embed = Callable[..., None]


def _embed(run: Callable[[dict[str, Any]], None], namespace: Any = None, banner: str = "") -> None:
    if banner:
        print(banner)
    run({} if namespace is None else namespace)


def _ipython() -> Embed:
    import_module("IPython")
    return partial(_embed, consoles.run_ipython)


# Each gives the function that runs its prompt, or raises ImportError.
DEFAULT_PYTHON_SHELLS: dict[str, Callable[[], Embed]] = {
    "ipython": _ipython,
    "python": lambda: partial(_embed, consoles.run_python),
}


def get_shell_embed_func(
    shells: Iterable[str] | None = None, known_shells: Mapping[str, Any] | None = None
) -> Embed | None:
    """That of the first of these prompts that is installed."""
    known = DEFAULT_PYTHON_SHELLS if known_shells is None else known_shells
    for name in filter(known.__contains__, DEFAULT_PYTHON_SHELLS if shells is None else shells):
        with suppress(ImportError):
            return known[name]()
    return None


def start_python_console(
    namespace: dict[str, Any] | None = None, banner: str = "", shells: Iterable[str] | None = None
) -> None:
    if embed := get_shell_embed_func(shells):
        embed(namespace=namespace, banner=banner)
