"""Looks for each of Scrapy's public modules, names, members and parameters through the alias.

    python -m tests.benchmarks.surface [--list refused] PYTHON...

Each PYTHON is that of an environment with a release of Scrapy. The exit status is 1 if anything
is missing: neither there, nor refused with advice. That what is there behaves is for tests/.
"""

import argparse
import dis
import inspect
import json
import re
import subprocess
import sys
from collections import Counter
from importlib import import_module
from pathlib import Path

from minicrawl._components import refusals
from minicrawl.compat import install

KINDS = ("module", "name", "member", "parameter")
WORKS, REFUSED, MISSING = VERDICTS = ("works", "refused", "missing")
# The releases put these in different places, and ours tell by the argument's type.
EITHER_PLACE = re.compile(
    r"DownloadHandler\.__init__\(crawler|Slot\.__init__\(randomize_delay|open_spider\(close_if_idle"
)


def listing(python):
    program = Path(__file__).with_name("surface_listing.py")
    return json.loads(subprocess.check_output([python, "-I", program]))


def look_up(find, *arguments):
    """A verdict, and the object if there is one."""
    try:
        found = find(*arguments)
    except (ImportError, AttributeError) as error:
        return REFUSED if "minicrawl does not support" in str(error) else MISSING, None
    # A component that is switched off may be listed, and says why when it is built.
    return (
        (REFUSED, None) if isinstance(found, type) and hasattr(found, "why_off") else (WORKS, found)
    )


def set_on_instances(cls, name):
    functions = [each for base in cls.__mro__ for each in vars(base).values()]
    return any(
        step.opname == "STORE_ATTR" and step.argval == name
        for function in filter(inspect.isfunction, functions)
        for step in dis.get_instructions(function)
    )


def takes(function, name, position, by_keyword):
    try:
        own = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return False
    kinds = {each.kind for each in own}
    named = [each.name for each in own if each.kind < each.VAR_POSITIONAL]
    keywords = [each.name for each in own if each.kind != each.POSITIONAL_ONLY]
    if by_keyword and name not in keywords and inspect.Parameter.VAR_KEYWORD not in kinds:
        return False
    if position is None:
        return True
    if by_keyword and name in named:
        return named.index(name) == position
    return position < len(named) or inspect.Parameter.VAR_POSITIONAL in kinds


def advises(function):
    """Whether a call with arguments that it does not take gets advice."""
    code = getattr(function, "__code__", None)
    return code is not None and code.co_filename == refusals.__file__


def check_parameters(path, verdict, function, parameters):
    for name, position, by_keyword in parameters:
        label = f"{path}({name})"
        if verdict != WORKS:
            yield "parameter", label, verdict
        elif getattr(function, "__annotations__", {}).get(name) == "Refused":
            yield "parameter", label, REFUSED
        elif takes(function, name, None if EITHER_PLACE.search(label) else position, by_keyword):
            yield "parameter", label, WORKS
        else:
            yield "parameter", label, REFUSED if advises(function) else MISSING


def check_members(path, owner_verdict, cls, members):
    for name, member in members.items():
        verdict, value = look_up(getattr, cls, name) if cls else (owner_verdict, None)
        if cls and verdict == MISSING and member["of_instance"] and set_on_instances(cls, name):
            verdict = WORKS
        yield "member", f"{path}.{name}", verdict
        yield from check_parameters(f"{path}.{name}", verdict, value, member["parameters"])


def check(modules):
    """Each thing's kind, path and verdict. What lies in something refused is refused too."""
    for module_name, names in modules.items():
        module_verdict, module = look_up(import_module, module_name)
        yield "module", module_name, module_verdict
        for name, entry in names.items():
            path = f"{module_name}.{name}"
            verdict, value = look_up(getattr, module, name) if module else (module_verdict, None)
            yield "name", path, verdict
            yield from check_parameters(path, verdict, value, entry["parameters"])
            yield from check_members(path, verdict, value, entry["members"])


def outermost(paths):
    last = None
    for path in paths:
        if last is None or not path.startswith((f"{last}.", f"{last}(")):
            yield (last := path)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pythons", nargs="+", metavar="PYTHON")
    parser.add_argument("--list", choices=VERDICTS, default=MISSING, help="what to name")
    options = parser.parse_args()
    install()
    status = 0
    for python in options.pythons:
        scrapy = listing(python)
        results = list(check(scrapy["modules"]))
        counts = Counter((kind, verdict) for kind, _, verdict in results)
        print(f"Scrapy {scrapy['version']:<8}", *(f"{each:>8}" for each in VERDICTS))
        for kind in KINDS:
            print(f"{kind + 's':<15}", *(f"{counts[kind, each]:>8}" for each in VERDICTS))
        for path in outermost(path for _, path, verdict in results if verdict == options.list):
            print(f"{options.list}: {path}")
        status |= any(verdict == MISSING for *_, verdict in results)
    return status


if __name__ == "__main__":
    sys.exit(main())
