"""Reads one class or function of the user's, along the branches that can run."""

from __future__ import annotations

import ast
import inspect
import re
import sys
from importlib.util import resolve_name
from typing import Any

from minicrawl._doctor.aliases import RESULT
from minicrawl._doctor.conditions import context_of_handler, exception_names, names_caught
from minicrawl._doctor.places import is_ours
from minicrawl._doctor.reader import CRAWLER, MAYBE_CRAWLER, Reader, named, parameters_of
from minicrawl._doctor.uses import NOTHING, Action, Context, Own, Paths, Root, Step, Use, extended

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef

_ENGINE = extended(CRAWLER, "engine")
_ANNOTATED = {
    "Crawler": CRAWLER,
    "ExecutionEngine": _ENGINE,
    "Downloader": extended(_ENGINE, "downloader"),
    "Scraper": extended(_ENGINE, "scraper"),
}


class StatementReader(Reader):
    """A method that gives a context gives that of what follows, or None if nothing does."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.imports: list[tuple[str, str]] = []  # in functions: a module, and a name from it
        self._function: tuple[str, str] = (self._namespace["__name__"], "")

    def read_definition(self, node: Definition, holder: Any, prefix: str, context: Context) -> None:
        """``holder`` is the module or class that has it, or None inside a function."""
        for decorator in node.decorator_list:
            self.read(decorator, context.catching({"AttributeError", "TypeError"}))
        if not isinstance(node, ast.ClassDef):
            self._read_function(node, isinstance(holder, type), prefix + node.name, context)
            return
        outer = self._class
        live = vars(holder).get(node.name) if holder is not None else None
        self._class = live if isinstance(live, type) else None
        for definition in definitions_in(node.body, self._class):
            self.read_definition(definition, self._class, f"{prefix}{node.name}.", context)
        for value in vars(self._class).values() if self._class else ():
            self._mention(value)
        self._class = outer

    def _read_function(self, node: Function, is_method: bool, name: str, context: Context) -> None:
        outer_locals = self._locals
        outer_function = self._function
        self._function = (outer_function[0], name)
        parameters = parameters_of(node.args)
        self._locals = outer_locals | {each.arg: self._parameter(each, node) for each in parameters}
        if is_method and self._class and parameters:
            member = inspect.getattr_static(self._class, node.name, None)
            if not isinstance(member, classmethod | staticmethod):
                self._locals[parameters[0].arg] = frozenset({(Own(self._class),)})
        self._read_block(node.body, context)
        self._locals = outer_locals
        self._function = outer_function

    def _parameter(self, parameter: ast.arg, function: Function) -> Paths:
        if given := self._aliases.get(self._function, parameter.arg, self._unit):
            return given
        if function.name == "from_crawler" and parameter in function.args.args[1:2]:
            return CRAWLER
        words = re.findall(r"\w+", ast.unparse(parameter.annotation or ast.Constant(None)))
        for word in _ANNOTATED.keys() & words:
            # What is imported only for type checkers is not there to be asked.
            is_plain = word not in self._namespace and word in ("Crawler", "ExecutionEngine")
            if is_plain or named(self._namespace.get(word)):
                return _ANNOTATED[word]
        if parameter.arg != "crawler":
            return NOTHING
        is_built = function.name == "__init__" and hasattr(self._class, "from_crawler")
        return CRAWLER if is_built else MAYBE_CRAWLER

    def _read_block(self, statements: list[ast.stmt], context: Context | None) -> Context | None:
        for statement in statements:
            if context is not None:
                context = self._read_statement(statement, context)
        return context

    def _read_statement(self, node: ast.stmt, context: Context) -> Context | None:
        match node:
            case ast.Assign(targets, value):
                for target in targets:
                    self._read_assignment(target, value, context)
            case ast.AnnAssign(target, _, value) if value is not None:
                self._read_assignment(target, value, context)
            case ast.AnnAssign():
                pass
            case ast.Return(value):
                paths = NOTHING if value is None else self.read(value, context)
                self._aliases.add(self._function, RESULT, paths)
                return None
            case ast.Raise() | ast.Continue() | ast.Break():
                self._read_children(node, context)
                return None
            case ast.If():
                return self._read_if(node, context)
            case ast.Try() | ast.TryStar():
                self._read_try(node, context)
            case ast.For() | ast.AsyncFor():
                each = extended(self.read(node.iter, context), Step.EACH)
                self._assign(node.target, each, context)
                self._read_block(node.body, context)
                self._read_block(node.orelse, context)
            case ast.While(test, body, orelse):
                self._read_block(body, self._conditions.split(test, context)[0])
                self._read_block(orelse, context)
            case ast.With() | ast.AsyncWith():
                self._read_with(node, context)
            case ast.Match(subject, cases):
                self.read(subject, context)
                for case in cases:
                    self._read_block(case.body, context)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                self.read_definition(node, None, f"{self._function[1]}.<locals>.", context)
                self._locals[node.name] = NOTHING
            case ast.Import() | ast.ImportFrom():
                self._read_import(node, context)
            case _:
                self._read_children(node, context)
        return context

    def _read_assignment(self, target: ast.expr, value: ast.expr, context: Context) -> None:
        match target, value:
            case ast.Tuple(targets), ast.Tuple(values) if len(targets) == len(values):
                all_paths = [self.read(each, context) for each in values]
                for each, paths in zip(targets, all_paths, strict=True):
                    self._assign(each, paths, context)
            case _:
                self._assign(target, self.read(value, context), context)

    def _read_if(self, node: ast.If, context: Context) -> Context | None:
        branches = self._conditions.split(node.test, context)
        before = self._locals
        ends = []
        merged: dict[str, Paths] = {}
        for block, start in zip((node.body, node.orelse), branches, strict=True):
            self._locals = dict(before)
            if (end := self._read_block(block, start)) is not None:
                ends.append(end)
                merged = _merged(merged, self._locals)
        self._locals = merged or before
        return context if len(ends) == 2 else next(iter(ends), None)

    def _read_try(self, node: ast.Try | ast.TryStar, context: Context) -> None:
        swallowing = [each for each in node.handlers if not isinstance(each.body[-1], ast.Raise)]
        known = len(self.uses)
        self._read_block(node.body, context.catching(set().union(*map(names_caught, swallowing))))
        gets = [use.paths for use in self.uses[known:] if use.action is Action.GET]
        tried = frozenset(path for paths in gets for path in paths if isinstance(path[0], Root))
        after = dict(self._locals)
        for handler in node.handlers:
            if handler.name:
                self._locals[handler.name] = NOTHING
            where = context_of_handler(names_caught(handler), tried, context)
            self._read_block(handler.body, where)
        self._locals = _merged(after, self._locals)
        self._read_block(node.orelse, context.given(tried, True))
        self._read_block(node.finalbody, context)

    def _read_with(self, node: ast.With | ast.AsyncWith, context: Context) -> None:
        for item in node.items:
            self.read(item.context_expr, context)
            if item.optional_vars is not None:
                self._assign(item.optional_vars, NOTHING, context)
            match item.context_expr:
                case ast.Call(ast.Name("suppress") | ast.Attribute(_, "suppress"), kinds):
                    context = context.catching(exception_names(kinds))
        self._read_block(node.body, context)

    def _read_import(self, node: ast.Import | ast.ImportFrom, context: Context) -> None:
        for alias in node.names:
            module = alias.name
            local = alias.asname or alias.name.partition(".")[0]
            self._locals[local] = NOTHING
            if isinstance(node, ast.ImportFrom):
                module = self._absolute("." * node.level + (node.module or ""))
                self.imports.append((module, alias.name))
            else:
                self._locals[local] = named(sys.modules.get(module if alias.asname else local))
            if is_ours(module):
                alone = ast.Import([alias])
                one = ast.ImportFrom(module, [alias], 0) if module != alias.name else alone
                self.uses.append(Use(Action.IMPORT, NOTHING, ast.copy_location(one, node), context))

    def _absolute(self, module: str) -> str:
        try:
            return resolve_name(module, self._namespace.get("__package__"))
        except ImportError:
            return ""


def definitions_in(statements: list[ast.stmt], holder: Any) -> list[Definition]:
    """Those of a module or a class, but for any that a condition has passed over."""
    found: list[Definition] = []
    for statement in statements:
        if isinstance(statement, Definition):
            found.append(statement)
        elif isinstance(statement, ast.If | ast.Try) and holder is not None:
            handlers = statement.handlers if isinstance(statement, ast.Try) else []
            blocks = [statement.body, statement.orelse, *(each.body for each in handlers)]
            chosen = (each for block in blocks for each in definitions_in(block, holder))
            found += [each for each in chosen if _was_defined(each, holder)]
    return found


def _was_defined(node: Definition, holder: Any) -> bool:
    live = vars(holder).get(node.name)
    if isinstance(node, ast.ClassDef):
        return isinstance(live, type)
    function = inspect.unwrap(live.fget if isinstance(live, property) else live)  # type: ignore[arg-type]
    first_line = min(each.lineno for each in (node, *node.decorator_list))
    return inspect.isfunction(function) and function.__code__.co_firstlineno == first_line


def _merged(first: dict[str, Paths], second: dict[str, Paths]) -> dict[str, Paths]:
    return {name: first.get(name, NOTHING) | second.get(name, NOTHING) for name in first | second}
