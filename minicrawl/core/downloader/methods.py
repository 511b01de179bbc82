"""``middleware.methods``, through which plug-ins change a chain that is already built."""

from __future__ import annotations

from collections.abc import Callable, MutableSequence
from typing import Any

from minicrawl.middleware import Hook

Method = Callable[..., Any]


class Methods(MutableSequence[Method]):
    """The middlewares' methods of one name, in the order of their calls."""

    def __init__(
        self, methods: list[Method], hooks: list[Hook], hook_for: Callable[[Method], Hook]
    ) -> None:
        """``hooks`` is the chain's own list, which is kept in step."""
        self._methods = methods
        self._hooks = hooks
        self._hook_for = hook_for

    def __len__(self) -> int:
        return len(self._methods)

    def __getitem__(self, index: Any) -> Any:
        return self._methods[index]

    def __setitem__(self, index: Any, method: Any) -> None:
        self._hooks[index] = self._hook_for(method)
        self._methods[index] = method

    def __delitem__(self, index: Any) -> None:
        del self._hooks[index]
        del self._methods[index]

    def insert(self, index: int, method: Method) -> None:
        self._hooks.insert(index, self._hook_for(method))
        self._methods.insert(index, method)

    def appendleft(self, method: Method) -> None:
        self.insert(0, method)
