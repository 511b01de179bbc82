"""Elements and SVG charts. The page is a tree, never a joined string, so text stays text."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import groupby
from xml.etree.ElementTree import Element

from minicrawl._log import printable

_WIDTH, _HEIGHT, _LEFT, _TOP, _FOOT = 480, 190, 58, 10, 24


def tag(name: str, /, *content: Element | str, **attributes: object) -> Element:
    """``class_`` gives ``class``, and ``aria_label`` gives ``aria-label``."""
    names = (key.rstrip("_").replace("_", "-") for key in attributes)
    element = Element(name, dict(zip(names, map(str, attributes.values()), strict=True)))
    for part in content:
        if isinstance(part, Element):
            element.append(part)
        elif len(element):
            element[-1].tail = printable(part)
        else:
            element.text = printable(part)
    return element


def duration(seconds: float) -> str:
    for unit, size in (("h", 3600), ("min", 60), ("s", 1)):
        if seconds >= size * (1 if size == 1 else 2):
            return f"{number(seconds / size)} {unit}"
    return f"{number(seconds * 1000)} ms" if seconds else "0"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def line_chart(
    title: str,
    series: dict[str, Sequence[float | None]],
    period: float,
    seconds: float,
    label: Callable[[float], str],
) -> Element:
    """Each series has a value, or None for a gap, for each period of a crawl of ``seconds``."""
    top = _round_up(max((each or 0 for values in series.values() for each in values), default=0))
    width, height = _WIDTH - _LEFT - 4, _HEIGHT - _TOP - _FOOT

    def x(time: float) -> float:
        return round(_LEFT + width * min(1, time / (seconds or period)), 1)

    def y(value: float) -> float:
        return round(_TOP + height * (1 - value / top), 1)

    chart = tag("svg", viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=title)
    for share, anchor in ((0, "start"), (0.5, "middle"), (1, "end")):
        level, time = top * share, seconds * share
        chart.append(tag("path", d=f"M{_LEFT} {y(level)}h{width}", class_="grid"))
        chart.append(tag("text", label(level), x=_LEFT - 6, y=y(level) + 4, text_anchor="end"))
        chart.append(tag("text", duration(time), x=x(time), y=_HEIGHT - 6, text_anchor=anchor))
    for place, values in enumerate(series.values()):
        for is_gap, run in groupby(enumerate(values), lambda point: point[1] is None):
            points = [f"{x((n + 0.5) * period)} {y(value or 0)}" for n, value in run]
            if not is_gap:  # The last step, of no length, makes a lone point a dot.
                chart.append(tag("path", d=f"M{'L'.join(points)}h0", class_=f"line s{place}"))
    keys = (tag("span", name, class_=f"key s{place}") for place, name in enumerate(series))
    return tag("figure", tag("figcaption", tag("h2", title), *keys), chart)


def strip(parts: Sequence[tuple[int, float, str]]) -> Element:
    """Bars side by side. Each has a width, a height from 0 to 1, and a tooltip."""
    box = f"0 0 {sum(width for width, _, _ in parts)} 1"
    chart, left = tag("svg", viewBox=box, preserveAspectRatio="none", class_="strip"), 0
    for width, share, tip in parts:
        height = round(share, 3)
        bar = tag("rect", x=left, width=width, y=round(1 - height, 3), height=height, class_="full")
        chart.append(tag("g", tag("title", tip), tag("rect", x=left, width=width, height=1), bar))
        left += width
    return chart


def bar(share: float) -> Element:
    return tag("div", class_="bar", style=f"width:{100 * share:.1f}%")


def _round_up(value: float) -> float:
    power = 10.0 ** math.floor(math.log10(value or 1))
    return next(step * power for step in (1, 2, 3, 4, 6, 8, 10) if step * power >= value * 0.999)
