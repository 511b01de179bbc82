"""The ``minicrawl`` program."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, NoReturn

from minicrawl._version import __version__

if TYPE_CHECKING:
    from minicrawl.settings import Settings

__all__ = ["execute"]


def execute(argv: list[str] | None = None, settings: Settings | None = None) -> NoReturn:
    """Run a command line, whose first word is the program's name, and exit with its status."""
    words = (sys.argv if argv is None else argv)[1:]
    # Answered before anything else is imported: everything below loads Twisted.
    if words in (["version"], ["--version"]):
        print(f"minicrawl {__version__}")
        sys.exit(0)

    from minicrawl.commands._dispatch import dispatch
    from minicrawl.compat import install

    # Always: it does nothing until a spider, the settings or a plug-in imports scrapy.
    install()
    sys.exit(dispatch(words, settings))


if __name__ == "__main__":
    execute()
