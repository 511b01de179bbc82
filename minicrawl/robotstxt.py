"""Reading a robots.txt file, for ROBOTSTXT_PARSER."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from bisect import bisect_left
from functools import lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["ProtegoRobotParser", "RobotParser"]

MAX_SIZE = 1024 * 1024  # RFC 9309 asks for at least 500 KiB to be read.
MAX_RULES = 500_000  # Protego builds a rule anew for each user agent of its group.

_RULE = re.compile(r"(?:dis)?allow *: *[/*]", re.IGNORECASE)
_AGENT_LINE = re.compile(r"\s*user[- ]?agent[\s:]+([^#]+)", re.IGNORECASE)
_TOKEN = re.compile(r"\*(?!\S)|\w[\w.-]*")
_CONTACT = re.compile(r"//|@|www\.")
# What the user agent of a browser says, apart from the name of its system.
_BROWSER_TOKENS = {
    *("applewebkit", "chrome", "compatible", "edg", "edge", "firefox", "gecko", "like"),
    *("mobile", "mozilla", "msie", "opr", "safari", "trident", "version"),
}


class RobotParser(ABC):
    @classmethod
    @abstractmethod
    def from_crawler(cls, crawler: ICrawler, robotstxt_body: bytes) -> RobotParser: ...

    @abstractmethod
    def allowed(self, url: str | bytes, user_agent: str | bytes) -> bool: ...

    def crawl_delay(self, user_agent: str | bytes) -> float | None:
        return None


class ProtegoRobotParser(RobotParser):
    def __init__(self, robotstxt_body: bytes, spider: Any = None) -> None:
        from protego import Protego

        if len(robotstxt_body) > MAX_SIZE:
            robotstxt_body = robotstxt_body[:MAX_SIZE].rpartition(b"\n")[0]
        self.text = _within_max_rules(robotstxt_body.decode("utf-8-sig", "replace"))
        lines, self._tokens = _with_product_tokens(self.text)
        self.rp = Protego.parse("\n".join(lines))

    @classmethod
    def from_crawler(cls, crawler: ICrawler, robotstxt_body: bytes) -> ProtegoRobotParser:
        return cls(robotstxt_body)

    def allowed(self, url: str | bytes, user_agent: str | bytes) -> bool:
        return self.rp.can_fetch(_text(url), _group_for(user_agent, self._tokens))

    def crawl_delay(self, user_agent: str | bytes) -> float | None:
        return self.rp.crawl_delay(_group_for(user_agent, self._tokens))


@lru_cache(maxsize=1024)
def product_token(user_agent: str | bytes) -> str:
    """The crawler's name in lower case: its first word, or what it adds to a browser's name."""
    words = re.findall(r"[()]|[^\s;,()]+", _text(user_agent).lower())
    if not words or not words[0].startswith("mozilla/"):
        return _token_of(_text(user_agent).lower())
    in_comment, previous = False, ""
    for word in words:
        in_comment = word == "(" or (in_comment and word != ")")
        # In a comment, other words name the system.
        may_be_name = not in_comment or previous == "compatible" or re.match(r"\S*bot\b", word)
        token = _token_of(word)
        is_name = token[:1].isalnum() and token not in _BROWSER_TOKENS
        if may_be_name and is_name and not _CONTACT.search(word):
            return token
        previous = word
    return "mozilla"


def _token_of(text: str) -> str:
    token = _TOKEN.search(text)
    return token[0] if token else ""


def _with_product_tokens(text: str) -> tuple[list[str], set[str]]:
    """The lines, with a bare token in each that names a user agent; and those tokens."""
    lines, tokens = text.splitlines(), set()
    for number, line in enumerate(lines):
        named = _AGENT_LINE.match(line)
        token = named and product_token(named[1])
        # Lists of unwelcome robots quote whole user agents of old browsers, and mean only those.
        if token and not (token == "mozilla" and "(" in line):
            lines[number] = f"User-agent: {token}"
            tokens.add(token)
    # A last group without rules allows everything, and Protego would pass over it.
    return [*lines, "Disallow:"], tokens


def _group_for(user_agent: str | bytes, tokens: set[str]) -> str:
    """RFC 9309 wants the whole token. Protego takes a group named anywhere in a user agent."""
    token = product_token(user_agent)
    return token if token in tokens else "*"


def forbidding_rule(text: str, url: str, user_agent: str | bytes) -> str | None:
    """The line that forbids a URL, with its number. Protego does not say, so it is asked again.

    The longest rule that matches decides. So the rules are let in longest first, and a binary
    search finds the one that turns the answer.
    """
    from protego import Protego

    lines, tokens = _with_product_tokens(text)
    lines = [line.partition("#")[0].strip() for line in lines]
    rules = [number for number, line in enumerate(lines) if line[:3].lower() == "dis"]
    rules.sort(key=lambda number: -len(lines[number].partition(":")[2].strip()))

    def forbids_up_to(last: int) -> bool:
        emptied = set(rules[last + 1 :])  # Not left out, which could join two groups.
        kept = ("Disallow:" if number in emptied else line for number, line in enumerate(lines))
        return not Protego.parse("\n".join(kept)).can_fetch(url, _group_for(user_agent, tokens))

    if forbids_up_to(-1):
        return None
    found = rules[bisect_left(range(len(rules)), True, key=forbids_up_to) :]
    return f"line {found[0] + 1}: {lines[found[0]]}" if found else None


def _within_max_rules(text: str) -> str:
    lines = text.splitlines()
    agents = rules = 0
    has_rules = False
    for number, line in enumerate(map(str.strip, lines)):
        if line[:4].lower() == "user":
            agents, has_rules = 1 if has_rules else agents + 1, False
        elif line and not line.startswith("#"):
            has_rules = has_rules or bool(_RULE.match(line))
            rules += agents
            if rules > MAX_RULES:
                return "\n".join(lines[:number])
    return text


def _text(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode(errors="replace")
