"""Templates: text with ``$name`` placeholders, in ``TEMPLATES_DIR`` or bundled."""

from __future__ import annotations

import os
import re
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any

from minicrawl.exceptions import ConfigurationError

if TYPE_CHECKING:
    from minicrawl.settings import BaseSettings

SUFFIX = ".tmpl"


def templates_folder(settings: BaseSettings, kind: str) -> Path:
    folder = Path(settings["TEMPLATES_DIR"] or Path(__file__).parent.with_name("templates"), kind)
    if not folder.is_dir():
        raise ConfigurationError(f"There is no folder {folder}. Correct the setting TEMPLATES_DIR.")
    return folder


def render(template: Path, values: dict[str, Any]) -> str:
    try:
        return Template(template.read_text("utf-8-sig")).substitute(values)
    except (KeyError, ValueError) as error:
        raise ConfigurationError(
            f"Cannot fill in the template {template}: {error}. Save it as UTF-8, write $$ for a "
            f"dollar sign, and use only these names: {', '.join(values)}."
        ) from None


def render_templatefile(path: str | os.PathLike[str], **kwargs: Any) -> None:
    """Fill in a file where it lies, and take ``.tmpl`` off its name."""
    template = Path(path)
    template.write_text(render(template, kwargs), "utf-8")
    template.rename(template.with_name(template.name.removesuffix(SUFFIX)))


def string_camelcase(string: str) -> str:
    return re.sub(r"[\W_]", "", string.title())
