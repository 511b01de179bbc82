from __future__ import annotations

import keyword
import os
import shlex
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path

from minicrawl.commands import ScrapyCommand
from minicrawl.commands._arguments import expect
from minicrawl.commands._templates import SUFFIX, render, string_camelcase, templates_folder
from minicrawl.exceptions import UsageError
from minicrawl.settings._project import CONFIG_NAMES


class Command(ScrapyCommand):
    requires_crawler_process = False

    def syntax(self) -> str:
        return "<name> [folder]"

    def short_desc(self) -> str:
        return "Create a project"

    @property
    def templates_dir(self) -> str:
        return str(templates_folder(self.settings, "project"))

    def run(self, args: list[str], opts: Namespace) -> None:
        expect(args, "the project's name", optional=1)
        name, folder = args[0], Path(args[-1])
        if problem := _wrong_with(name, folder):
            raise UsageError(problem, print_help=False)
        files = self._files(name, folder)
        if taken := next(filter(os.path.lexists, files), None):
            raise UsageError(f"{taken} exists already. Choose another folder.", print_help=False)
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        print(f"Created the project {name} in {folder.resolve()}. Next:\n")
        if folder.resolve() != Path.cwd():
            print(f"    cd {shlex.quote(str(folder))}")
        print("    minicrawl genspider example example.com")
        print("    minicrawl crawl example -O items.json")

    def _files(self, name: str, folder: Path) -> dict[Path, bytes]:
        """Everything is rendered before anything is written, so a bad template leaves nothing."""
        root = Path(self.templates_dir)
        values = {"project_name": name, "ProjectName": string_camelcase(name)}
        files = {}
        for source in sorted(root.rglob("*")):
            top, *rest = parts = source.relative_to(root).parts
            if source.is_dir() or "__pycache__" in parts:
                continue
            path = folder.joinpath(name if top == "module" else top, *rest)
            if source.suffix == SUFFIX or top in CONFIG_NAMES:
                path = path.with_name(path.name.removesuffix(SUFFIX))
                files[path] = render(source, values).encode()
            else:
                files[path] = source.read_bytes()
        return files


def _wrong_with(name: str, folder: Path) -> str | None:
    if not name.isidentifier() or keyword.iskeyword(name) or name.lstrip("_")[:1].isdigit():
        return (
            f"{name!r} cannot name a project, because Python could not import it. "
            "Use letters, digits and _, start with a letter, and avoid Python's keywords."
        )
    if folder.exists() and not folder.is_dir():
        return f"{folder} is a file. Choose another folder."
    if any((folder / config).exists() for config in CONFIG_NAMES):
        return f"{folder} holds a project already. Choose another name or folder."
    if (folder / "__init__.py").exists():
        return f"{folder} is a Python package. Choose another name or folder."
    if (folder / name).exists():
        return f"{folder / name} exists already. Choose another name or folder."
    if name in ("scrapy", "__main__") or _is_installed(name):
        return f"{name!r} is the name of a Python module. Choose another, such as {name}_crawler."
    return None


def _is_installed(name: str) -> bool:
    spec = find_spec(name)
    # Under `python -m`, any folder in the current one passes for a package.
    return spec is not None and [*(spec.submodule_search_locations or ())] != [
        str(Path.cwd() / name)
    ]
