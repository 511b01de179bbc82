"""The forms of controls in a browser's tree, which has moved tags from where the page had them."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import count
from typing import Any

from minicrawl._html import html5

_TAGS = ("form", "input", "button", "select", "textarea")
_START_TAG = re.compile(rf"<(?:{'|'.join(_TAGS)})(?=[\s/>])", re.IGNORECASE | re.ASCII)
_NUMBER = "minicrawl-number"


def carry_owners_over(
    root: Any, text: str, find_owners: Callable[[str], dict[Any, Any]]
) -> dict[Any, Any]:
    """From each control to its form or None, given a function that finds that in lxml's tree.

    With each tag numbered, an element of the one tree can be found in the other.
    """
    numbers = count()
    numbered = _START_TAG.sub(lambda tag: f'{tag[0]} {_NUMBER}="{next(numbers)}"', text)
    copies = html5.parse(numbered.encode(), None).iter(*_TAGS)
    pairs = zip(copies, root.getroottree().iter(*_TAGS), strict=False)
    elements = {copy.get(_NUMBER): element for copy, element in pairs}
    owners = {
        control: next(control.iterancestors("form"), None)
        for control in elements.values()
        if control.tag != "form" and next(control.iterancestors("template"), None) is None
    }
    for copy, form in find_owners(numbered).items():
        control = elements.get(copy.get(_NUMBER))
        if control in owners:
            owners[control] = None if form is None else elements.get(form.get(_NUMBER))
    return owners
