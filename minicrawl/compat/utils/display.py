from __future__ import annotations

import pprint as plain
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any


def pformat(obj: Any, *args: Any, colorize: bool = True, **kwargs: Any) -> str:
    """In colour if the output is a terminal and Pygments is installed."""
    text = plain.pformat(obj, *args, **kwargs)
    if not (colorize and sys.stdout.isatty() and find_spec("pygments")):
        return text
    lexer = import_module("pygments.lexers").PythonLexer()
    formatter = import_module("pygments.formatters").TerminalFormatter()
    return str(import_module("pygments").highlight(text, lexer, formatter))


def pprint(obj: Any, *args: Any, **kwargs: Any) -> None:
    print(pformat(obj, *args, **kwargs))
