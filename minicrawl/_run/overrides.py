"""Settings that a trial keeps, whatever the spider and the add-ons do to them."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from minicrawl._run.embedding import add_built_in
from minicrawl.settings import SETTINGS_PRIORITIES, BaseSettings

_TYPED = SETTINGS_PRIORITIES["cmdline"]
_LAST = 1_000_000


def impose(values: Mapping[str, Any], settings: BaseSettings, command: BaseSettings) -> None:
    """Put ``values`` in a crawler's settings, but for those that ``-s`` gave to the command.

    A priority is not enough, as it does not keep a dict from being changed in place. So an add-on
    that comes last puts them there again.
    """
    names = [name for name in values if (command.getpriority(name) or 0) < _TYPED]

    class Overrides:
        def update_settings(self, settings: BaseSettings) -> None:
            for name in names:
                priority = max(_TYPED, settings.getpriority(name) or 0)
                settings.set(name, deepcopy(values[name]), priority)

    Overrides().update_settings(settings)
    add_built_in(settings, "ADDONS", Overrides, _LAST)
