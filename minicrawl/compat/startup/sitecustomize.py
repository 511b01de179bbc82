"""Turns the alias on as Python starts. ``minicrawl exec`` puts this folder first on PYTHONPATH.

Every Python that the program starts runs this file, so it keeps to the syntax of Python 3.6.
"""

import os.path
import sys


class _Warner:
    """A finder that finds nothing, for a Python in which the alias cannot be on."""

    has_warned = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "scrapy" and not self.has_warned:
            self.has_warned = True
            print(
                f"minicrawl exec: {sys.executable} cannot import minicrawl, so there `scrapy` "
                "keeps its usual meaning. Install minicrawl in that environment.",
                file=sys.stderr,
            )


def _turn_alias_on() -> bool:
    try:
        from minicrawl.compat import install
    except (ImportError, SyntaxError):  # The second is from a Python that is too old.
        return False
    install()
    return True


def _run_hidden_sitecustomize() -> None:
    """Python imports one module of this name, and the system or the user may have another."""
    here = os.path.realpath(os.path.dirname(__file__))  # noqa: PTH120 (pathlib is slow to import)
    sys.path[:] = [folder for folder in sys.path if os.path.realpath(folder) != here]
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


def _start() -> None:
    is_on = _turn_alias_on()
    try:
        _run_hidden_sitecustomize()
    finally:
        # The other one may be what puts minicrawl on the path.
        if not (is_on or _turn_alias_on()):
            sys.meta_path.insert(0, _Warner())


if __name__ == "sitecustomize":
    _start()
