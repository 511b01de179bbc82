"""Loads the items of a pickle feed, and runs no code that the file names."""

from __future__ import annotations

import pickle
from typing import Any

# Types whose constructors only make a value.
_VALUES = {
    "builtins": {"set", "frozenset", "bytearray", "complex"},
    "collections": {"OrderedDict"},
    "datetime": {"date", "time", "datetime", "timedelta", "timezone"},
    "decimal": {"Decimal"},
    "uuid": {"UUID"},
}


class ValueUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name not in _VALUES.get(module, ()):
            raise pickle.UnpicklingError(
                f"it holds a {module}.{name}, and loading that could run any code. "
                "Write the feed in another format"
            )
        return super().find_class(module, name)
