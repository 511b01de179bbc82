"""The libraries that only some formats need."""

from __future__ import annotations

from importlib import import_module

from minicrawl.exceptions import ConfigurationError

_LIBRARIES = {"parquet": ("pyarrow.parquet", "pyarrow.json"), "excel": ("xlsxwriter",)}


def require(extra: str) -> None:
    """They are not used until a crawl ends, which is too late to find one missing or broken."""
    for name in _LIBRARIES[extra]:
        try:
            import_module(name)
        except ImportError as error:
            raise ConfigurationError(
                f"{extra.title()} files need {name.partition('.')[0]} ({error}). "
                f"Run: pip install 'minicrawl[{extra}]'"
            ) from error
