"""The value that an ``<input>`` has once a browser has tidied what the page wrote."""

from __future__ import annotations

import math
import re
from typing import Any

SPACE = " \t\n\f\r"

_NUMBER = re.compile(r"-?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_DATE, _TIME = r"\d{4,6}-\d\d-\d\d", r"\d\d:\d\d(?::\d\d(?:\.\d{1,3})?)?"
_SHAPES = {
    "number": _NUMBER.pattern,
    "date": _DATE,
    "month": r"\d{4,6}-\d\d",
    "week": r"\d{4,6}-W\d\d",
    "time": _TIME,
    "datetime-local": f"{_DATE}[T ]{_TIME}",
}


def input_value(control: Any, kind: str) -> str:
    value: str = control.get("value", "")
    if kind == "hidden":
        return value
    if kind == "range":
        return _slider_position(control)
    if kind == "color":
        return value.lower() if re.fullmatch("#[0-9a-fA-F]{6}", value) else "#000000"
    if kind in _SHAPES:
        return value.replace(" ", "T") if re.fullmatch(_SHAPES[kind], value, re.ASCII) else ""
    value = value.replace("\r", "").replace("\n", "")
    if kind == "email" and "multiple" in control.attrib:
        return ",".join(address.strip(SPACE) for address in value.split(","))
    return value.strip(SPACE) if kind in ("url", "email") else value


def _slider_position(control: Any) -> str:
    def number(name: str, default: float) -> float:
        text = control.get(name, "")
        return float(text) if _NUMBER.fullmatch(text) and abs(float(text)) < 1e100 else default

    low = number("min", 0)
    high = max(low, number("max", 100))
    position = min(max(number("value", (low + high) / 2), low), high)
    if control.get("step", "").lower() != "any":
        step = number("step", 1) if number("step", 1) > 1e-100 else 1
        base = number("min", number("value", 0))
        position = base + step * math.floor((position - base) / step + 0.5)
        position += step * ((position < low) - (position > high))
    return f"{position:.15g}"
