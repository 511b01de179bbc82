"""Which form each control of a page belongs to.

A browser gives a control to the form whose start tag came last, until the next ``</form>``,
however badly the tags nest. lxml's tree has ended such a form early, as in a table's first cell.
So the page is read once more, with an empty element in place of each form tag.
"""

from __future__ import annotations

import re
from typing import Any

from minicrawl._html.whole import BrowserTreeParser
from minicrawl.selector import Selector

CONTROLS = ("input", "button", "select", "textarea")

_FORM_TAG = re.compile(r"<(/?)form(?=[\s/>])", re.IGNORECASE | re.ASCII)
_MARK = "minicrawl-form"


def find_owners(root: Any, text: str) -> dict[Any, Any]:
    """From each control, in the order of the page, to its form or None."""
    tree = root.getroottree()
    if isinstance(tree.parser, BrowserTreeParser):
        from minicrawl._html.forms import carry_owners_over

        return carry_owners_over(root, text, lambda t: find_owners(Selector(text=t).root, t))
    controls, forms = list(tree.iter(*CONTROLS)), list(tree.iter("form"))
    owners = {each: next(each.iterancestors("form"), None) for each in controls}
    marked = Selector(text=_FORM_TAG.sub(rf"<br {_MARK}=\1form ", text)).root.getroottree()
    nodes = [each for each in marked.iter("br", *CONTROLS) if each.tag != "br" or each.get(_MARK)]
    starts = [each for each in nodes if each.get(_MARK) == "form"]
    copies = [each for each in nodes if each.tag != "br"]
    if (len(starts), len(copies)) == (len(forms), len(controls)):
        _follow_tags(nodes, dict(zip(starts + copies, forms + controls, strict=True)), owners)
    by_id = {form.get("id"): form for form in reversed(forms)}
    return {
        control: by_id.get(control.get("form")) if "form" in control.attrib else owner
        for control, owner in owners.items()
        if not _is_inert(control)
    }


def _follow_tags(nodes: list[Any], originals: dict[Any, Any], owners: dict[Any, Any]) -> None:
    start = None
    left_open: set[Any] = set()  # What a form's end tag did not close is still inside that form.
    for node in nodes:
        if _is_inert(node):
            continue
        if node.tag != "br":
            if start is not None:
                owners[originals[node]] = originals[start]
            elif left_open.isdisjoint(node.iterancestors()):
                owners[originals[node]] = None
        elif node in originals:
            start = node if start is None else start
        elif start is not None:
            left_open |= set(node.iterancestors()) - set(start.iterancestors())
            start = None


def _is_inert(element: Any) -> bool:
    return next(element.iterancestors("template"), None) is not None
