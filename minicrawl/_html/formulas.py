"""A MathML formula on one line. Its bare text would give a half as 12, and x squared as x2."""

from __future__ import annotations

import re
from typing import Any

_LAYOUTS = {
    "mfrac": "{}/{}",
    "msup": "{}^{}",
    "msub": "{}_{}",
    "msubsup": "{}_{}^{}",
    "mover": "{}^{}",
    "munder": "{}_{}",
    "munderover": "{}_{}^{}",
    "mroot": "{}^(1/{})",
}
_SEPARATORS = {"mtable": "; ", "mtr": ", "}
_is_one_term = re.compile(r"[\d.]+|.|\([^()]*\)").fullmatch


def formula_of(math: Any) -> str:
    """The TeX that it was made from, if the page has kept that."""
    tex = math.xpath("string(.//annotation[contains(@encoding, 'tex')])") or math.get("alttext")
    if tex:
        return str(tex).strip()
    written: dict[Any, str] = {}
    for element in reversed(list(math.iter("*"))):  # Each comes after its children.
        written[element] = _written(element, [written.pop(e) for e in element.iterchildren("*")])
    return written[math]


def _written(element: Any, parts: list[str]) -> str:
    tag = element.tag
    if tag in ("annotation", "annotation-xml", "mphantom", "script", "style"):
        return ""
    layout = _LAYOUTS.get(tag, "")
    if parts and layout.count("{}") == len(parts):
        return layout.format(*(part if _is_one_term(part) else f"({part})" for part in parts))
    text = (element.text or "").strip() + _SEPARATORS.get(tag, "").join(parts)
    return f"√({text})" if tag == "msqrt" else text
