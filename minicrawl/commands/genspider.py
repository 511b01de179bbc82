from __future__ import annotations

import re
from argparse import ArgumentParser, Namespace
from importlib import import_module
from pathlib import Path
from urllib.parse import urlsplit

from minicrawl.commands import ScrapyCommand
from minicrawl.commands._arguments import expect
from minicrawl.commands._templates import (
    SUFFIX,
    render,
    render_templatefile,
    string_camelcase,
    templates_folder,
)
from minicrawl.exceptions import ConfigurationError, UsageError
from minicrawl.spiderloader import get_spider_loader

__all__ = [
    "Command",
    "extract_domain",
    "render_templatefile",
    "sanitize_module_name",
    "string_camelcase",
    "verify_url_scheme",
]

_LOCAL_HOST = re.compile(r"(localhost|127(\.\d+){3}|\[::1\])([:/]|$)")
_ENDS_A_STRING = re.compile(r"""["'\\\x00-\x20]""")


class Command(ScrapyCommand):
    requires_crawler_process = False

    def syntax(self) -> str:
        return "[options] <name> <url>"

    def short_desc(self) -> str:
        return "Create a spider"

    @property
    def templates_dir(self) -> str:
        return str(templates_folder(self.settings, "spiders"))

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("-t", "--template", default="basic", help="start from this template (default: basic)")
        add("-l", "--list", action="store_true", help="list the templates")
        add("-d", "--dump", metavar="TEMPLATE", help="print a template")
        add("--force", action="store_true", help="replace the spider's file if it exists")

    def run(self, args: list[str], opts: Namespace) -> None:
        if opts.list:
            print(*self._templates(), sep="\n")
        elif opts.dump:
            print(self._template(opts.dump).read_text("utf-8-sig"), end="")
        else:
            expect(args, "the spider's name", "the site's URL or domain")
            self._create(args[0], _start_url(args[1]), self._template(opts.template), opts.force)

    def _create(self, name: str, url: str, template: Path, force: bool) -> None:
        module = sanitize_module_name(name)
        if not (re.fullmatch(r"[\w.-]+", name) and module.isidentifier()):
            raise _refusal(f"{name!r} cannot name a spider. Use letters, digits, _, - and dots.")
        if not force:
            self._check_free(name, self._path_of(module))
        self._genspider(module, name, url, template.stem, template)

    def _path_of(self, module: str) -> Path:
        package = self.settings["NEWSPIDER_MODULE"]
        return (_folder_of(package) if package else Path()) / f"{module}.py"

    def _genspider(
        self, module: str, name: str, url: str, template_name: str, template_file: str | Path
    ) -> None:
        """Projects override this, by this name."""
        path, template = self._path_of(module), Path(template_file)
        project = self.settings["BOT_NAME"]
        values = {
            "name": name,
            "module": module,
            "classname": "".join(word.capitalize() for word in module.split("_")) + "Spider",
            "url": url,
            "domain": extract_domain(url),
            "project_name": project,
            "ProjectName": string_camelcase(project),
        }
        path.write_text(render(template, values), "utf-8")
        command = f"crawl {name}" if self.settings["NEWSPIDER_MODULE"] else f"runspider {path}"
        print(f"Created the spider {name} in {path}. Run it with:\n")
        print(f"    minicrawl {command} -O items.json")

    def _check_free(self, name: str, path: Path) -> None:
        if path.exists():
            raise _refusal(f"{path} exists already. Choose another name, or replace it: --force.")
        loader = get_spider_loader(self.settings)
        if name in loader.list():
            home = loader.load(name).__module__
            raise _refusal(f"{home} has a spider named {name!r} already. Choose another name.")

    def _templates(self) -> dict[str, Path]:
        return {path.stem: path for path in sorted(Path(self.templates_dir).glob(f"*{SUFFIX}"))}

    def _template(self, name: str) -> Path:
        templates = self._templates()
        if name not in templates:
            raise _refusal(f"There is no template {name!r}. Choose from: {', '.join(templates)}.")
        return templates[name]


def sanitize_module_name(module_name: str) -> str:
    name = re.sub(r"[-.]", "_", module_name)
    return name if name[:1].isalpha() else f"a{name}"


def verify_url_scheme(url: str) -> str:
    """The URL with a scheme: https, or http for a server on this machine."""
    if re.match(r"[a-zA-Z][\w+.-]*://", url):
        return url
    url = url.removeprefix("//")
    return f"http://{url}" if _LOCAL_HOST.match(url) else f"https://{url}"


def extract_domain(url: str) -> str:
    return urlsplit(verify_url_scheme(url)).hostname or ""


def _start_url(given: str) -> str:
    url = verify_url_scheme(given.strip())
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or _ENDS_A_STRING.search(parts.netloc):
        raise _refusal(f"{given!r} is not a site. Write example.com or https://example.com/page.")
    # The URL becomes a string literal in the spider's source.
    return _ENDS_A_STRING.sub(lambda found: f"%{ord(found[0]):02X}", url)


def _folder_of(package: str) -> Path:
    try:
        return Path(next(iter(import_module(package).__path__)))
    except (ImportError, AttributeError) as error:
        raise ConfigurationError(
            f"{package!r} is not a package that can hold spiders: {error}. "
            "Correct the setting NEWSPIDER_MODULE."
        ) from error


def _refusal(message: str) -> UsageError:
    return UsageError(message, print_help=False)
