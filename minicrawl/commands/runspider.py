from __future__ import annotations

import logging
import re
import sys
from argparse import Namespace
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec, module_from_spec, spec_from_loader
from pathlib import Path
from types import ModuleType

from minicrawl.commands._arguments import expect
from minicrawl.commands._listing import ListTakingCommand
from minicrawl.exceptions import UsageError
from minicrawl.spiderloader import iter_spider_classes

logger = logging.getLogger(__name__)


class Command(ListTakingCommand):
    def syntax(self) -> str:
        return "[options] <file.py>"

    def short_desc(self) -> str:
        return "Run the spider in a file, with or without a project"

    def run(self, args: list[str], opts: Namespace) -> None:
        expect(args, "the spider's file")
        path = Path(args[0])
        if not path.is_file():
            raise UsageError(f"There is no file {path}.", print_help=False)
        if path.suffix.lower() not in (".py", ".pyw"):
            raise UsageError(f"{path} is not a Python file: its name must end in .py.")
        spiders = list(iter_spider_classes(_import_file(path.resolve())))
        if not spiders:
            raise UsageError(
                f"{path} defines no spider. It needs a subclass of Spider that has a `name`.",
                print_help=False,
            )
        if len(spiders) > 1:
            logger.warning("%s has several spiders; the last runs: %s", path, spiders[-1].name)
        self.run_spider(spiders[-1], opts.spargs)


def _import_file(path: Path) -> ModuleType:
    """Import under the file's own name, which its settings may use, unless that is taken."""
    sys.path.append(str(path.parent))
    name = re.sub(r"\W", "_", path.stem)
    if name in sys.modules or ((known := find_spec(name)) and known.origin != str(path)):
        name = f"_spider_{name}"
    loader = SourceFileLoader(name, str(path))
    spec = spec_from_loader(name, loader)
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    loader.exec_module(module)
    return module
