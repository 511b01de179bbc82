"""What ``meta["render"]`` may hold."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, NamedTuple

from minicrawl.exceptions import ConfigurationError

SKIPPED = ("image", "font", "media")


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _is_seconds(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < 1e6


def _is_list_of(value: Any, test: Callable[[Any], bool]) -> bool:
    return isinstance(value, list | tuple) and all(map(test, value))


def _is_form(value: Any) -> bool:
    return isinstance(value, Mapping) and all(isinstance(each, str) for each in value.values())


def _is_pattern(value: Any) -> bool:
    try:
        re.compile(value)
    except (TypeError, re.error):
        return False
    return isinstance(value, str)


Rule = tuple[Callable[[Any], bool], str]

# In the order in which they are done.
_ACTIONS: dict[str, Rule] = {
    "fill": (_is_form, "a dict from selectors to text"),
    "click": (lambda v: _is_text(v) or _is_list_of(v, _is_text), "a selector, or a list of them"),
    "scroll": (lambda v: isinstance(v, int) and v >= 0, "True, or the most times to scroll"),
    "wait_for": (_is_text, "a selector"),
    "wait": (_is_seconds, "a number of seconds"),
    "script": (_is_text, "JavaScript, as a str"),
}
_OTHERS: dict[str, Rule] = {
    "steps": (lambda v: _is_list_of(v, lambda step: isinstance(step, Mapping)), "a list of dicts"),
    "screenshot": (lambda v: isinstance(v, bool), "True or False"),
    "json": (lambda v: isinstance(v, bool) or _is_pattern(v), "True, or a regular expression"),
    "load": (
        lambda v: _is_list_of(v, SKIPPED.__contains__),
        "a list of 'image', 'font' and 'media'",
    ),
    "timeout": (lambda v: _is_seconds(v) and v > 0, "a number of seconds"),
    "auto": (lambda v: isinstance(v, bool), "True or False"),
}


class Action(NamedTuple):
    name: str
    value: Any


@dataclass(frozen=True)
class Options:
    actions: tuple[Action, ...]
    screenshot: bool
    json: str | None  # a pattern for the URLs of the replies to keep
    skipped: frozenset[str]
    timeout: float | None
    auto: bool

    @property
    def wait_for(self) -> list[str]:
        return [action.value for action in self.actions if action.name == "wait_for"]


def read_options(given: Any) -> Options:
    if given is True or given == "auto":
        given = {"auto": given == "auto"}
    if not isinstance(given, Mapping):
        raise ConfigurationError(
            f"meta['render'] takes True, 'auto' or a dict of options, not {given!r}."
        )
    _check(given, _ACTIONS | _OTHERS)
    steps = given.get("steps", ())
    for step in steps:
        _check(step, _ACTIONS)
    json = given.get("json", False)
    screenshot = given.get("screenshot", False)
    options = Options(
        actions=tuple(action for step in (*steps, given) for action in _actions_of(step)),
        screenshot=screenshot,
        json={True: "", False: None}.get(json, json),
        skipped=frozenset(SKIPPED) - set(given.get("load", SKIPPED[:2] if screenshot else ())),
        timeout=given.get("timeout"),
        auto=given.get("auto", False),
    )
    has_script = any(action.name == "script" for action in options.actions)
    if options.auto and (screenshot or has_script or options.json is not None):
        raise ConfigurationError(
            "In meta['render'], 'screenshot', 'script' and 'json' need a browser for every page. "
            "Leave out 'auto'."
        )
    return options


def _check(given: Mapping[str, Any], rules: dict[str, Rule]) -> None:
    for name, value in given.items():
        if name not in rules:
            near = get_close_matches(str(name), rules, 1)
            advice = f"Did you mean {near[0]!r}?" if near else f"There are: {', '.join(rules)}."
            raise ConfigurationError(f"meta['render'] has no option {name!r} there. {advice}")
        is_sound, wanted = rules[name]
        if not is_sound(value):
            raise ConfigurationError(
                f"In meta['render'], {name!r} takes {wanted}, not this {type(value).__name__}."
            )


def _actions_of(step: Mapping[str, Any]) -> Iterator[Action]:
    for name in filter(step.get, _ACTIONS):
        value = step[name]
        if name == "fill":
            yield from (Action(name, pair) for pair in value.items())
        elif name == "click" and not isinstance(value, str):
            yield from (Action(name, selector) for selector in value)
        else:
            yield Action(name, value)
