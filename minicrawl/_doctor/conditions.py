"""Which branches can run here. Code for several releases of Scrapy has many that cannot."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from types import ModuleType
from typing import Any

from minicrawl._doctor.uses import Context, Paths

# The context if a test holds, and if it does not; None for a branch that is never taken.
Branches = tuple[Context | None, Context | None]

_ABOUT_THE_RELEASE = re.compile(r"version|scrapy|legacy|signature|hasattr|isinstance", re.I)
_PURE_FUNCTIONS = {"Version", "parse", "parse_version", "hasattr", "tuple", "int", "str"}
_BROAD = {"Exception", "BaseException"}
_FOR_OTHER_RELEASES = {"ImportError", "ModuleNotFoundError", "TypeError"}
_UNDECIDED = object()


class Conditions:
    def __init__(
        self,
        namespace: dict[str, Any],
        is_local: Callable[[str], bool],
        read: Callable[[ast.expr, Context], Paths],
    ) -> None:
        self._namespace = namespace
        self._is_local = is_local
        self._read = read

    def split(self, test: ast.expr, context: Context) -> Branches:
        """Also reads the test, each part of it in the context that the earlier parts leave."""
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                return self.split(operand, context)[::-1]
            case ast.BoolOp(operator, operands):
                return self._split_chain(operands, context, isinstance(operator, ast.And))
            case ast.Compare(left, [ast.IsNot()], [ast.Constant(None)]):
                return self._split_by_value(test, left, context)
            case ast.Compare(left, [ast.Is()], [ast.Constant(None)]):
                flipped = ast.Compare(left, [ast.IsNot()], test.comparators)
                return self.split(ast.copy_location(flipped, test), context)[::-1]
            case ast.Call(ast.Name("callable"), [operand]):
                return self._split_by_value(test, operand, context)
        return self._split_by_value(test, test, context)

    def _split_by_value(self, test: ast.expr, subject: ast.expr, context: Context) -> Branches:
        paths = self._read(subject, context)
        value = self._constant(test)
        if value is not _UNDECIDED:
            return (context, None) if value else (None, context)
        if paths:
            return context.given(paths, True), context.given(paths, False)
        words = (_word_of(node) for node in ast.walk(test))
        if any(_ABOUT_THE_RELEASE.search(word) for word in words) and not _is_about_data(test):
            return context.in_doubt(), context.in_doubt()
        return context, context

    def _split_chain(self, operands: list[ast.expr], context: Context, is_and: bool) -> Branches:
        going_on: Context | None = context
        exits = []
        for operand in operands:
            if going_on is None:
                break
            before = going_on
            going_on, leaving = self.split(operand, before)[:: 1 if is_and else -1]
            if leaving is not None:
                exits.append((leaving, leaving == before))
        left = exits[0][0] if exits else None
        if len(exits) > 1:
            left = context if any(is_plain for _, is_plain in exits) else context.in_doubt()
        return (going_on, left) if is_and else (left, going_on)

    def _constant(self, test: ast.expr) -> Any:
        """The value of a test that needs only the module's constants, such as a version's."""
        for node in ast.walk(test):
            if isinstance(node, ast.Call) and _word_of(node.func) not in _PURE_FUNCTIONS:
                return _UNDECIDED
            if isinstance(node, ast.Name) and not self._is_constant(node.id):
                return _UNDECIDED
        try:
            return bool(eval(ast.unparse(test), self._namespace))
        except Exception:
            return _UNDECIDED

    def _is_constant(self, name: str) -> bool:
        if self._is_local(name):
            return False
        value = self._namespace.get(name)
        if isinstance(value, ModuleType | type):
            return str(getattr(value, "__module__", value.__name__)).startswith(
                ("scrapy", "minicrawl", "sys", "packaging", "typing")
            )
        is_named_so = name.isupper() or "version" in name.lower() or name in _PURE_FUNCTIONS
        may_change = name in self._namespace and isinstance(value, list | dict | set | None)
        return is_named_so and not may_change


def names_caught(handler: ast.ExceptHandler) -> set[str]:
    if handler.type is None:
        return {"Exception"}
    kinds = handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type]
    return exception_names(kinds)


def exception_names(kinds: list[ast.expr]) -> set[str]:
    return {"Exception" if name in _BROAD else name for name in map(_word_of, kinds)}


def context_of_handler(names: set[str], tried: Paths, context: Context) -> Context:
    """``tried`` is what the block before the handler gets from our objects."""
    if names & _FOR_OTHER_RELEASES:
        return context.in_doubt()
    if "AttributeError" in names:
        return context.given(tried, False) if tried else context.in_doubt()
    return context.in_doubt() if "Exception" in names and tried else context


def _word_of(node: ast.AST) -> str:
    if isinstance(node, ast.Name):
        return node.id
    return node.attr if isinstance(node, ast.Attribute) else ""


def _is_about_data(test: ast.expr) -> bool:
    """Such as ``isinstance(item, Tea)``, which says nothing of the release."""
    match test:
        case ast.Call(ast.Name("isinstance" | "hasattr"), [subject, _]):
            return bool(re.search("item|request|response|result|spider|exc", ast.unparse(subject)))
    return False
