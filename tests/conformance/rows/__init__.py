"""The rows of the matrix. To add one, put a ``Row`` in a module's ``ROWS``, or in a new module.

Its component must change the items or leave something for ``check``, so that a mode which
passes it by fails. It runs in the cell's own folder.
"""

import importlib
import pkgutil

BY_NAME = {}

for _module in pkgutil.iter_modules(__path__):
    for _row in importlib.import_module(f"{__name__}.{_module.name}").ROWS:
        assert _row.name not in BY_NAME, f"two rows are called {_row.name}"
        BY_NAME[_row.name] = _row
