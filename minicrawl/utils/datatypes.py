from __future__ import annotations

from collections import UserDict
from typing import Any

__all__ = ["CaseInsensitiveDict"]


class CaseInsensitiveDict(UserDict[Any, Any]):
    """Finds a key whatever its case, and shows it as it was last written."""

    def _stored(self, key: Any) -> Any:
        return next((each for each in self.data if each.lower() == key.lower()), key)

    def __getitem__(self, key: Any) -> Any:
        return self.data[self._stored(key)]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.data.pop(self._stored(key), None)
        self.data[key] = value

    def __delitem__(self, key: Any) -> None:
        del self.data[self._stored(key)]

    def __contains__(self, key: Any) -> bool:
        return self._stored(key) in self.data
