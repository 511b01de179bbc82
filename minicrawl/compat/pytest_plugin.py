"""``pytest --scrapy-alias`` runs a project's own tests on minicrawl."""

from __future__ import annotations

from typing import Any

from minicrawl.compat import install


def pytest_addoption(parser: Any) -> None:
    parser.addoption("--scrapy-alias", action="store_true", help="let scrapy mean minicrawl")


def pytest_load_initial_conftests(early_config: Any) -> None:
    if early_config.known_args_namespace.scrapy_alias:
        install()
