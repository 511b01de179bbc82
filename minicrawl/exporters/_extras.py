"""The libraries that only some formats need."""

from __future__ import annotations

from importlib.util import find_spec

from minicrawl.exceptions import ConfigurationError

_LIBRARIES = {"parquet": ("pyarrow",), "excel": ("xlsxwriter", "openpyxl")}


def require(extra: str) -> None:
    """Without importing them: they are not used until the crawl ends."""
    missing = [name for name in _LIBRARIES[extra] if find_spec(name) is None]
    if missing:
        raise ConfigurationError(
            f"{extra.title()} files need {' and '.join(missing)}. "
            f"Run: pip install 'minicrawl[{extra}]'"
        )
