"""The prompts: IPython's where it is installed, and otherwise Python's own."""

from __future__ import annotations

import code
import os
import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from minicrawl.exceptions import ConfigurationError
from minicrawl.settings._project import get_config


def run_console(names: dict[str, Any]) -> None:
    wish = str(
        os.environ.get("MINICRAWL_PYTHON_SHELL")
        or os.environ.get("SCRAPY_PYTHON_SHELL")
        or get_config().get("settings", "shell", fallback="")
    ).lower()
    if wish not in ("", "python", "ipython"):
        print(f"The shell can be python or ipython, not {wish!r}.", file=sys.stderr)
    if wish == "ipython" and not find_spec("IPython"):
        raise ConfigurationError("IPython is not installed. Run `pip install ipython`.")
    suits = wish != "python" and sys.stdin.isatty() and find_spec("IPython")
    # A process has room for one IPython, and the crawl may have been started from it.
    if suits and import_module("IPython").get_ipython() is None:
        run_ipython(names)
    else:
        run_python(names)


def run_ipython(names: dict[str, Any]) -> None:
    config = import_module("IPython.terminal.ipapp").load_default_config()
    cls = import_module("IPython.terminal.interactiveshell").TerminalInteractiveShell
    console = cls.instance(config=config, user_ns=names, confirm_exit=False)
    if console.pt_app is not None:
        # The prompt runs an event loop, and in a callback this thread has one running already.
        console.pt_app.prompt = partial(console.pt_app.prompt, in_thread=True)
    try:
        console.mainloop()
    finally:
        console.restore_sys_module_state()
        cls.clear_instance()


def run_python(names: dict[str, Any]) -> None:
    if sys.stdin.isatty():
        with suppress(ImportError):
            import readline
            from rlcompleter import Completer

            readline.set_completer(Completer(names).complete)
            readline.parse_and_bind("tab: complete")
    # The built-in exit() closes standard input, which the next inspect_response() needs.
    names.update(exit=sys.exit, quit=sys.exit)
    with suppress(SystemExit):
        code.interact(banner="", local=names, exitmsg="")
