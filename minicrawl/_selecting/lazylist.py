"""A list of selectors that is filled when something first looks into it."""

from __future__ import annotations

from typing import Any

_LOOKS_INSIDE = """
__add__ __contains__ __delitem__ __eq__ __ge__ __getitem__ __gt__ __iadd__ __imul__ __iter__ __le__
__lt__ __mul__ __ne__ __repr__ __reversed__ __rmul__ __setitem__ __sizeof__
append clear copy count extend index insert pop remove reverse sort
""".split()  # noqa: SIM905


class LazyList:
    """A mixin for a list. Its ``fill`` must also change its class to one that is not lazy."""

    __slots__ = ()

    def fill(self) -> None:
        raise NotImplementedError

    def __radd__(self, other: Any) -> Any:
        """Python asks this before the other list, which then finds this one filled."""
        self.fill()
        return NotImplemented


def _after_filling(name: str) -> Any:
    def method(self: LazyList, *arguments: Any, **options: Any) -> Any:
        for each in (self, *arguments):
            if isinstance(each, LazyList):
                each.fill()
        return getattr(self, name)(*arguments, **options)

    return method


for _name in _LOOKS_INSIDE:
    setattr(LazyList, _name, _after_filling(_name))
