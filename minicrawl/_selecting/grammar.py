"""The queries that are understood here. Any other is left to lxml, as it was written."""

from __future__ import annotations

import re

LONGEST = 300


def may_understand(query: str) -> bool:
    """The patterns below are for those that pass."""
    return len(query) <= LONGEST and query.isprintable()


_NAME = r"[a-z][a-z0-9_-]{0,60}+"
_WORD = r"[A-Za-z_][A-Za-z0-9_-]*+"
_CHARACTER = r"""[^"'\\]"""
_STRING = rf"""(?:"{_CHARACTER}++"|'{_CHARACTER}++')"""
_COUNT = r"[1-9][0-9]{0,3}"

_CSS_TEST = rf"(?:[.#]{_WORD}|\[{_NAME}(?: ?[~|^$*]?= ?(?:{_WORD}|{_STRING}))?\])"
_CSS_PSEUDO = (
    rf":(?:not\((?:{_NAME}|{_CSS_TEST})\)|contains\({_STRING}\)|(?:first|last)-(?:child|of-type)"
    rf"|nth-(?:child|of-type)\((?:{_COUNT}|odd|even)\))"
)
_CSS_CONDITIONS = rf"(?:{_CSS_TEST}|{_CSS_PSEUDO})"
_COMPOUND = rf"(?:(?:{_NAME}|\*){_CSS_CONDITIONS}*+|{_CSS_CONDITIONS}++)"
_CHAIN = rf"{_COMPOUND}(?:(?: *[>+~] *| +){_COMPOUND})*+"
_CSS_END = rf"""::(?:text|attr\((?:{_NAME}|"{_NAME}"|'{_NAME}')\))"""
_CSS_VALUES = rf"(?:{_CHAIN} ?)?{_CSS_END}"

is_name = re.compile(_NAME).fullmatch
is_css_for_elements = re.compile(_CHAIN).fullmatch
is_css_for_values = re.compile(rf"{_CSS_VALUES}(?:, *{_CSS_VALUES})*").fullmatch
css_compounds = re.compile(rf"(?:^| *[>+~] *| +)({_COMPOUND})").findall

_SUBJECT = rf"(?:@{_NAME}|text\(\)|\.)"
_XPATH_TEST = (
    rf"(?:(?:contains|starts-with)\({_SUBJECT}, ?{_STRING}\)|{_SUBJECT} ?= ?{_STRING}|@{_NAME})"
)
_FILTER = rf"\[{_XPATH_TEST}(?: (?:and|or) {_XPATH_TEST})*\]"
_POSITION = rf"\[(?:{_COUNT}|last\(\))\]"
_STEP = rf"//?(?:following-sibling::)?(?:{_NAME}|\*)(?:{_FILTER}|{_POSITION})*+"
_XPATH_END = rf"//?(?:text\(\)|@{_NAME})"

is_xpath_for_elements = re.compile(rf"\.|\.?(?:{_STEP})++").fullmatch
is_xpath_for_values = re.compile(rf"(?:\.|\.?(?:{_STEP})+){_XPATH_END}").fullmatch
has_prefix = re.compile(r"""(?:[^:"']++|"[^"]*+"|'[^']*+'|::)*+:""").match
xpath_steps = re.compile(_STEP).findall
string_function = re.compile(r"(normalize-space|string)\((.*)\)").fullmatch
# Its filters mean the same on any axis, which a position does not.
is_filtered_step = re.compile(rf"//(?:{_NAME}|\*)(?:{_FILTER})*").fullmatch
needs_an_attribute = re.compile(rf"/+\*\[@{_NAME}(?: ?= ?{_STRING})?\]").match
leading_name = re.compile(rf"(?:/+(?:following-sibling::)?)?({_NAME})").match
