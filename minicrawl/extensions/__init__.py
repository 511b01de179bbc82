"""Extensions: components with no hooks, which act on signals."""

from __future__ import annotations

from minicrawl.middleware import MiddlewareManager

__all__ = ["ExtensionManager"]


class ExtensionManager(MiddlewareManager):
    setting = "EXTENSIONS"
    component_name = "extension"
