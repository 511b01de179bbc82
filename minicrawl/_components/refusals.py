"""For the parts of Scrapy's classes that ours lack: errors that say what to use."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, NoReturn, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

# The type of a parameter that only keeps its place in Scrapy's order. See refuse_given().
Refused = Any


class Refusal(AttributeError):
    """A name of Scrapy's that is left out on purpose."""


class LeftOut:
    """In a class, ``name = LeftOut("Use ...")``. To ``hasattr`` there is no such member."""

    def __init__(self, advice: str) -> None:
        self.advice = advice

    def __get__(self, instance: Any, owner: type) -> NoReturn:
        name = next(key for cls in owner.__mro__ for key, each in vars(cls).items() if each is self)
        raise Refusal(f"minicrawl does not support {owner.__name__}.{name}. {self.advice}")


def leaves_out(members: str, advice: str) -> Callable[[type[T]], type[T]]:
    """For a class that lacks many members for one reason."""

    def decorate(cls: type[T]) -> type[T]:
        for name in members.split():
            setattr(cls, name, LeftOut(advice))
        return cls

    return decorate


def refuse_given(advice: str, **arguments: Refused) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise TypeError(f"minicrawl does not support the argument {name}. {advice}")


def other_arguments(advice: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """For a function that Scrapy calls otherwise. Each call is checked, so not on the hot path."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        @wraps(function)
        def checked(*args: P.args, **kwargs: P.kwargs) -> T:
            try:
                inspect.signature(function).bind(*args, **kwargs)
            except TypeError as error:
                name = function.__qualname__.removesuffix(".__init__")
                raise TypeError(
                    f"minicrawl does not support this call of {name}(): {error}. {advice}"
                ) from None
            return function(*args, **kwargs)

        return checked

    return decorate
