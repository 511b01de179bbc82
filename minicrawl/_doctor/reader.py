"""Reads the user's expressions, and notes what they do with our objects."""

from __future__ import annotations

import ast
import inspect
import re
from types import FunctionType, ModuleType
from typing import Any, cast

from minicrawl._doctor.aliases import RESULT, Aliases
from minicrawl._doctor.conditions import (
    Conditions,
)
from minicrawl._doctor.places import is_ours
from minicrawl._doctor.uses import (
    NOTHING,
    Action,
    Context,
    Named,
    Own,
    Paths,
    Root,
    Step,
    Super,
    Use,
    extended,
)

CRAWLER: Paths = frozenset({(Root.CRAWLER,)})
MAYBE_CRAWLER: Paths = frozenset({(Root.MAYBE_CRAWLER,)})
_GIVE_BACK_THE_SAME = ("list", "tuple", "sorted", "reversed", "iter")


class Reader:
    """Expressions. ``StatementReader`` adds the statements that hold them."""

    def __init__(self, module: ModuleType, aliases: Aliases, unit: Any) -> None:
        self.uses: list[Use] = []
        self.mentions: list[Any] = []  # the classes and functions that it names
        self._namespace = vars(module)
        self._aliases = aliases
        self._unit = unit
        self._locals: dict[str, Paths] = {}
        self._class: type | None = None
        self._conditions = Conditions(self._namespace, lambda n: n in self._locals, self.read)

    def read(self, node: ast.expr, context: Context) -> Paths:
        match node:
            case ast.Constant():
                return NOTHING
            case ast.Name(name):
                return self._locals[name] if name in self._locals else self._read_global(node)
            case ast.Attribute(base, name):
                self._mention(self._live(node))
                return self._get(self.read(base, context), name, node, context)
            case ast.Subscript(base, key):
                self.read(key, context)
                is_place = isinstance(key, ast.Constant) and type(key.value) is int
                step = key.value if is_place else Step.ITEM  # type: ignore[attr-defined]
                return extended(self.read(base, context), step)
            case ast.Call():
                return self._read_call(node, context)
            case ast.Await(value):
                return self.read(value, context)
            case ast.NamedExpr(target, value):
                self._assign(target, paths := self.read(value, context), context)
                return paths
            case ast.IfExp(test, body, orelse):
                branches = zip((body, orelse), self._conditions.split(test, context), strict=True)
                return NOTHING.union(*(self.read(each, where) for each, where in branches if where))
            case ast.BoolOp(operator, operands):
                return self._read_chain(operands, context, isinstance(operator, ast.And))
            case ast.Lambda(arguments, body):
                outer = self._locals
                self._locals = outer | {each.arg: NOTHING for each in parameters_of(arguments)}
                self.read(body, context)
                self._locals = outer
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                self._read_comprehension(node.generators, [node.elt], context)
            case ast.DictComp(key, value, generators):
                self._read_comprehension(generators, [key, value], context)
            case _:
                self._read_children(node, context)
        return NOTHING

    def _read_children(self, node: ast.AST, context: Context) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                self.read(child, context)

    def _read_chain(self, operands: list[ast.expr], context: Context, is_and: bool) -> Paths:
        found = NOTHING
        going_on: Context | None = context
        for operand in operands:
            if going_on is not None:
                known = len(self.uses)
                found |= self.read(operand, going_on)
                del self.uses[known:]  # Splitting reads it again.
                going_on = self._conditions.split(operand, going_on)[0 if is_and else 1]
        return found

    def _read_comprehension(
        self, loops: list[ast.comprehension], results: list[ast.expr], context: Context
    ) -> None:
        outer = self._locals
        self._locals = dict(outer)
        for loop in loops:
            self._assign(loop.target, extended(self.read(loop.iter, context), Step.EACH), context)
            for test in loop.ifs:
                context = self._conditions.split(test, context)[0] or context.in_doubt()
        for result in results:
            self.read(result, context)
        self._locals = outer

    def _read_global(self, node: ast.Name) -> Paths:
        value = self._namespace.get(node.id)
        self._mention(value)
        return named(value)

    def _mention(self, value: Any) -> None:
        if isinstance(value, type | FunctionType):
            self.mentions.append(value)

    def _live(self, node: ast.expr) -> Any:
        """The object that a dotted name stands for, where that takes no run of the user's code."""
        match node:
            case ast.Name("cls") if self._class is not None:
                return self._class
            case ast.Name(name) if name not in self._locals:
                return self._namespace.get(name)
            case ast.Name(name) if self._class and (Own(self._class),) in self._locals[name]:
                return self._class
            case ast.Attribute(base, name):
                holder = self._live(base)
                if isinstance(holder, ModuleType):
                    return vars(holder).get(name)
                if isinstance(holder, type):
                    return inspect.getattr_static(holder, name, None)
        return None

    # Attributes

    def _get(self, owners: Paths, name: str, node: ast.expr, context: Context) -> Paths:
        paths = extended(owners, name)
        if paths:
            self.uses.append(Use(Action.GET, paths, node, context))
        held = NOTHING
        for root in (path[0] for path in owners if len(path) == 1 and isinstance(path[0], Own)):
            held |= self._aliases.get(root.cls, name, self._unit)
            member = inspect.getattr_static(root.cls, name, None)
            getter = getattr(member, "fget", None) if isinstance(member, property) else None
            if isinstance(getter, FunctionType):
                held |= self._aliases.get(getter, RESULT, self._unit)
            if name == "crawler" and hasattr(root.cls, "update_settings"):
                held |= CRAWLER
        if held or name not in ("crawler", "_crawler") or any(map(_is_imported, owners)):
            return held or paths
        if isinstance(node, ast.Attribute) and isinstance(self._live(node.value), ModuleType):
            return NOTHING
        is_a_spiders = re.search(r"spider\.crawler$", ast.unparse(node))
        return CRAWLER if is_a_spiders else MAYBE_CRAWLER

    def _assign(self, target: ast.expr, paths: Paths, context: Context) -> None:
        match target:
            case ast.Name(name):
                self._locals[name] = paths
            case ast.Tuple(parts) | ast.List(parts):
                for place, part in enumerate(parts):
                    self._assign(part, extended(paths, place), context)
            case ast.Starred(part):
                self._assign(part, NOTHING, context)
            case ast.Attribute(base, name):
                self._set(self.read(base, context), name, paths, target, context)
            case _:
                self._read_children(target, context)

    def _set(self, owners: Paths, name: str, value: Paths, node: Any, context: Context) -> None:
        for path in owners:
            if len(path) == 1 and isinstance(path[0], Own):
                self._aliases.add(path[0].cls, name, value)
        if owners:
            self.uses.append(Use(Action.SET, extended(owners, name), node, context))

    # Calls

    def _read_call(self, node: ast.Call, context: Context) -> Paths:
        match node:
            case ast.Call(ast.Name("getattr" | "hasattr" | "setattr" as function), [_, _, *_]):
                return self._read_reflection(function, node, context)
            case ast.Call(ast.Name("super")) if self._class is not None:
                is_plain = not node.args or self._live(node.args[0]) is self._class
                return frozenset({(Super(self._class),)}) if is_plain else NOTHING
            case ast.Call(ast.Name("cast"), [_, value]):
                return self.read(value, context)
        callees = self.read(node.func, context)
        values = [self.read(each, context) for each in node.args]
        keywords = {each.arg: self.read(each.value, context) for each in node.keywords}
        if callees:
            self.uses.append(Use(Action.CALL, callees, node, context))
        match node.func:
            case ast.Name(name) if name in _GIVE_BACK_THE_SAME and values:
                return values[0]
            case ast.Attribute(_, "create_crawler"):
                return CRAWLER
            case ast.Attribute(ast.Call(ast.Name("super")), "from_crawler") if self._class:
                return frozenset({(Own(self._class),)})
        callee = self._live(node.func)
        if is_ours(getattr(callee, "__module__", None)):
            return CRAWLER if getattr(callee, "__name__", "") == "Crawler" else NOTHING
        return self._call(callee, node, values, keywords) or extended(callees, Step.CALL)

    def _call(
        self, callee: Any, node: ast.Call, values: list[Paths], keywords: dict[Any, Paths]
    ) -> Paths:
        """Hand the arguments to a function of the user's, and give what it is known to return."""
        is_class = isinstance(callee, type)
        member = inspect.getattr_static(callee, "__init__") if is_class else callee
        function = member.__func__ if isinstance(member, classmethod | staticmethod) else member
        is_own = is_class and callee is self._class
        result = frozenset({(Own(cast(type, callee)),)}) if is_own else NOTHING
        if not isinstance(function, FunctionType):
            return result
        code = getattr(inspect.unwrap(function), "__code__", function.__code__)
        is_on_self = isinstance(node.func, ast.Attribute) and _is_self(node.func.value)
        is_bound = (
            is_class or isinstance(member, classmethod) or (is_on_self and member is function)
        )
        names = code.co_varnames[is_bound : code.co_argcount]
        for name, paths in [*zip(names, values, strict=False), *keywords.items()]:
            self._aliases.add(function, name, paths)
        return result or self._aliases.get(function, RESULT, self._unit)

    def _read_reflection(self, function: str, node: ast.Call, context: Context) -> Paths:
        subject, key, *rest = node.args
        owners = self.read(subject, context)
        self.read(key, context)
        last = NOTHING.union(*(self.read(each, context) for each in rest))
        if not (isinstance(key, ast.Constant) and isinstance(key.value, str)):
            if owners and function == "getattr":
                self.uses.append(Use(Action.GET_BY_NAME, owners, node, context))
            return NOTHING
        if function == "hasattr":
            return extended(owners, key.value, Step.EXISTS)
        if function == "setattr":
            self._set(owners, key.value, last, node, context)
            return NOTHING
        where = context.catching({"AttributeError"}) if rest else context
        return self._get(owners, key.value, node, where) | last


def named(value: Any) -> Paths:
    if isinstance(value, ModuleType):
        home = value.__name__
    elif isinstance(value, type | FunctionType):
        home = value.__module__
    else:
        return NOTHING
    return frozenset({(Named(value),)}) if is_ours(home) else NOTHING


def parameters_of(arguments: ast.arguments) -> list[ast.arg]:
    rest = [each for each in (arguments.vararg, arguments.kwarg) if each]
    return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, *rest]


def _is_imported(path: tuple[Any, ...]) -> bool:
    return isinstance(path[0], Named)


def _is_self(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) and node.id == "self"
