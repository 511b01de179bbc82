"""What a browser sends for an HTML form that nobody has filled in."""

from __future__ import annotations

import codecs
import logging
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from w3lib.encoding import resolve_encoding

from minicrawl.http.enctypes import MULTIPART, PLAIN, URLENCODED
from minicrawl.http.formowners import CONTROLS, find_owners
from minicrawl.http.formvalues import SPACE, input_value
from minicrawl.http.response.text import TextResponse
from minicrawl.selector import Selector
from minicrawl.urls import is_fetchable, output_encoding, safe_url

__all__ = ["Form"]

logger = logging.getLogger(__name__)

_LINE_BREAK = re.compile(r"\r\n?|\n")
# Where the web's name for an encoding is not Python's in capitals.
_CHARSET_NAMES = {"cp932": "Shift_JIS", "cp949": "EUC-KR", "big5hkscs": "Big5", "cp866": "IBM866"}


class Form:
    def __init__(self, element: Any, response: TextResponse) -> None:
        self._element = element
        self._response = response
        self._submitter: Any = None
        owners = find_owners(element, response.text)
        self._controls = [control for control, owner in owners.items() if owner is element]
        if not self._controls:
            # A browser ignores a form that starts within another, but the user has chosen it.
            inside = (each for each in element.iter(*CONTROLS) if "form" not in each.attrib)
            self._controls = [each for each in inside if owners.get(each) is not None]

    @classmethod
    def find(
        cls,
        response: TextResponse,
        name: str | None,
        id_: str | None,
        number: int,
        xpath: str | None,
        css: str | None,
    ) -> Form:
        """The form with the name or the id, else around the XPath or CSS, else by its number."""
        page = Selector.as_html(response)
        forms = list(page.root.getroottree().iter("form"))
        if not forms:
            raise ValueError(f"No <form> element found in {response}")
        choices: dict[str, Any] = {}  # from each way to name a form to what it has found
        for attribute, wanted in (("name", name), ("id", id_)):
            if wanted is not None:
                named = (form for form in forms if form.get(attribute) == wanted)
                choices[f"form{attribute}={wanted!r}"] = next(named, None)
        is_named = any(form is not None for form in choices.values())
        for language, query in (("css", css), ("xpath", xpath)):
            if query is not None:
                form = _form_around(page.nodes(**{language: query}), response)
                if form is None and not is_named:
                    raise ValueError(f"No <form> element found with {query} in {response}")
                choices[f"form{language}={query!r}"] = form
                is_named = True
        is_there = -len(forms) <= number < len(forms)
        if not (is_there or is_named):
            raise IndexError(f"There is no form number {number} in {response}: it has {len(forms)}")
        choices[f"formnumber={number}"] = forms[number] if is_there else None
        chosen = next(form for form in choices.values() if form is not None)
        if missed := [choice for choice, form in choices.items() if form is None]:
            logger.warning(
                "No form of %s matches %s, so form number %d is sent in its place. "
                "The page has: %.500s",
                *(response, " or ".join(missed), forms.index(chosen)),
                ", ".join(map(_describe, forms)),
            )
        return cls(chosen, response)

    def click(self, wanted: dict[str, Any] | None) -> None:
        """Choose the button that submits: the first, number ``nr``, or the one with attributes."""
        buttons = [each for each in self._controls if _kind(each) in ("submit", "image")]
        if not wanted:
            self._submitter = next((each for each in buttons if not _is_disabled(each)), None)
            return
        if wanted.get("nr") is not None:
            # The number counts every control of the form, not only its buttons.
            inputs = [each for each in self._controls if each.tag != "button"]
            matches = (inputs or buttons)[wanted["nr"] :][:1]
        else:
            matches = [
                control
                for control in self._controls
                if all(control.get(key) == str(value) for key, value in wanted.items())
            ]
        if not matches and not buttons:
            return  # A script submits this form, and no click is needed.
        if len(matches) != 1:
            raise ValueError(f"clickdata {wanted!r} must match one element, not {len(matches)}")
        self._submitter = matches[0]

    def _setting(self, name: str) -> str:
        if self._submitter is not None and f"form{name}" in self._submitter.attrib:
            return str(self._submitter.get(f"form{name}"))
        return str(self._element.get(name, ""))

    def method(self, allowed: list[str]) -> str:
        method = self._setting("method").upper()
        return method if method in allowed else "GET"

    @property
    def enctype(self) -> str:
        enctype = self._setting("enctype").lower()
        return enctype if enctype in (MULTIPART, PLAIN) else URLENCODED

    @property
    def encoding(self) -> str:
        labels = self._element.get("accept-charset", "").replace(",", " ").split()
        known = filter(None, map(resolve_encoding, labels))
        return output_encoding(next(known, self._response.encoding))

    def action(self, method: str) -> str:
        action = self._setting("action").strip(SPACE)
        response = self._response
        url = response.link_resolver.resolve(action) if action else safe_url(response.url)
        if not is_fetchable(url):
            raise ValueError(f"The form's action is {url[:100]!r}. Pass the real address as url=.")
        return urlsplit(url)._replace(query="").geturl() if method == "GET" else url

    def _enabled(self) -> Iterator[Any]:
        return (each for each in self._controls if not _is_disabled(each))

    def file_inputs(self) -> list[str]:
        return [c.get("name") for c in self._enabled() if _kind(c) == "file" and c.get("name")]

    def fields(self) -> list[tuple[str, str]]:
        """Names and values in the order of the page, apart from file inputs."""
        checked_radios = {
            control.get("name"): control
            for control in self._controls
            if _kind(control) == "radio" and "checked" in control.attrib
        }
        if self._submitter is not None and _kind(self._submitter) == "radio":
            checked_radios[self._submitter.get("name")] = self._submitter
        fields = []
        for control in self._enabled():
            name, kind = control.get("name", ""), _kind(control)
            if kind == "image" and control is self._submitter:
                fields += [(f"{name}.{axis}" if name else axis, "0") for axis in "xy"]
            if name and (kind != "radio" or checked_radios.get(name) is control):
                fields += [(name, value) for value in self._values(control, kind)]
                if control.get("dirname") and kind in ("text", "search", "textarea"):
                    fields.append((control.get("dirname"), _direction(control)))
        return [(_LINE_BREAK.sub("\r\n", n), _LINE_BREAK.sub("\r\n", v)) for n, v in fields]

    def _values(self, control: Any, kind: str) -> list[str]:
        if kind == "select":
            return _selected(control)
        if kind == "textarea":
            return [_LINE_BREAK.sub("\n", control.text or "").removeprefix("\n")]
        if kind in ("checkbox", "radio"):
            is_checked = "checked" in control.attrib or control is self._submitter
            return [control.get("value", "on")] if is_checked else []
        if kind in ("submit", "image", "button", "reset", "file"):
            label = "Submit" if control.tag == "input" and kind == "submit" else ""
            is_sent = control is self._submitter and kind != "image"
            return [control.get("value", label)] if is_sent else []
        if kind == "hidden" and control.get("name").lower() == "_charset_":
            return [_charset_name(self.encoding)]
        return [input_value(control, kind)]


def _form_around(nodes: list[Any], response: TextResponse) -> Any:
    if not nodes or not hasattr(node := nodes[0], "tag"):
        return None
    form = node if node.tag == "form" else next(node.iterancestors("form"), None)
    return find_owners(node, response.text).get(node, form) if node.tag in CONTROLS else form


def _describe(form: Any) -> str:
    names = (f" {key}={form.get(key)!r}" for key in ("name", "id") if key in form.attrib)
    return f"<form{''.join(names)}>"


def _charset_name(encoding: str) -> str:
    name = codecs.lookup(encoding).name
    spelled = name.upper().replace("_", "-").replace("ISO", "ISO-").replace("CP", "windows-")
    return _CHARSET_NAMES.get(name, spelled)


def _direction(control: Any) -> str:
    stated = control.xpath("string(ancestor-or-self::*[@dir][1]/@dir)")
    return "rtl" if stated.lower() == "rtl" else "ltr"


def _kind(control: Any) -> str:
    kind: str = control.get("type", "").lower()
    if control.tag == "button":
        return kind if kind in ("button", "reset") else "submit"
    return kind or "text" if control.tag == "input" else control.tag


def _is_disabled(control: Any) -> bool:
    if "disabled" in control.attrib:
        return True
    child = control
    for parent in control.iterancestors():
        is_group = parent.tag in ("fieldset", "optgroup")
        if is_group and "disabled" in parent.attrib and not _is_first_legend(child):
            return True
        child = parent
    return False


def _is_first_legend(element: Any) -> bool:
    if element.tag != "legend":
        return False
    return next(element.itersiblings("legend", preceding=True), None) is None


def _selected(select: Any) -> list[str]:
    options = list(select.iter("option"))
    chosen = [option for option in options if "selected" in option.attrib]
    if "multiple" not in select.attrib:
        is_list_box = re.match(r"\s*0*(?:[2-9]|1\d)", select.get("size", ""))
        first = [] if is_list_box else [each for each in options if not _is_disabled(each)][:1]
        chosen = chosen[-1:] or first
    return [
        option.get("value", re.sub(f"[{SPACE}]+", " ", _label(option)).strip(" "))
        for option in chosen
        if not _is_disabled(option)
    ]


def _label(option: Any) -> str:
    return "".join(option.xpath(".//text()[not(parent::script)]"))
