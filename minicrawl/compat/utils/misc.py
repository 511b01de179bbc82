from __future__ import annotations

import ast
import hashlib
import inspect
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any, Protocol

from parsel import utils as parsel_utils

from minicrawl.utils.misc import *


class SupportsFromCrawler(Protocol):
    @classmethod
    def from_crawler(cls, crawler: Any, /, *args: Any, **kwargs: Any) -> Any: ...


def create_instance(objcls: Any, settings: Any, crawler: Any, *args: Any, **kwargs: Any) -> Any:
    if settings is None and crawler is None:
        raise ValueError("create_instance() needs the settings, the crawler, or both.")
    if crawler is not None and (settings is None or hasattr(objcls, "from_crawler")):
        return build_from_crawler(objcls, crawler, *args, **kwargs)
    if hasattr(objcls, "from_settings"):
        return objcls.from_settings(settings, *args, **kwargs)
    return objcls(*args, **kwargs)


def extract_regex(regex: Any, text: str, encoding: str = "utf-8") -> list[str]:
    return parsel_utils.extract_regex(regex, text)


def md5sum(file: IO[bytes]) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    while chunk := file.read(1 << 16):
        digest.update(chunk)
    return digest.hexdigest()


def rel_has_nofollow(rel: str | None) -> bool:
    return "nofollow" in (rel or "").lower().replace(",", " ").split()


@contextmanager
def set_environ(**kwargs: str) -> Iterator[None]:
    before = {name: os.environ[name] for name in kwargs.keys() & os.environ.keys()}
    os.environ.update(kwargs)
    try:
        yield
    finally:
        for name in kwargs:
            os.environ.pop(name, None)
        os.environ.update(before)


def walk_callable(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a function, without the functions inside it."""
    yield node
    for child in ast.iter_child_nodes(node):
        if isinstance(node, ast.Module) or not isinstance(child, _FUNCTIONS):
            yield from walk_callable(child)


_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def is_generator_with_return_value(callable: Callable[..., Any]) -> bool:
    if not inspect.isgeneratorfunction(callable):
        return False
    while isinstance(callable, partial):
        callable = callable.func
    source = inspect.getsource(callable)
    # Not dedent(), which a text of several lines defeats.
    tree = ast.parse(f"if 1:\n{source}" if source[0].isspace() else source)
    function = next(each for each in ast.walk(tree) if isinstance(each, _FUNCTIONS))
    returned = (each.value for each in walk_callable(function) if isinstance(each, ast.Return))
    return any(value and ast.unparse(value) != "None" for value in returned)


def warn_on_generator_with_return_value(spider: Any, callable: Callable[..., Any]) -> None:
    if is_generator_with_return_value(callable):
        name = f"{type(spider).__name__}.{callable.__name__}"
        warnings.warn(f"{name} is a generator, so what it returns is lost. Yield it.", stacklevel=2)
