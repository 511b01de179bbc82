"""Reading a robots.txt file, for ROBOTSTXT_PARSER."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from bisect import bisect_left
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["ProtegoRobotParser", "RobotParser"]

MAX_SIZE = 1024 * 1024  # RFC 9309 asks for at least 500 KiB to be read.
MAX_RULES = 500_000  # Protego builds a rule anew for each user agent of its group.

_RULE = re.compile(r"(?:dis)?allow *: *[/*]", re.IGNORECASE)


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
        self.rp = Protego.parse(self.text)

    @classmethod
    def from_crawler(cls, crawler: ICrawler, robotstxt_body: bytes) -> ProtegoRobotParser:
        return cls(robotstxt_body)

    def allowed(self, url: str | bytes, user_agent: str | bytes) -> bool:
        return self.rp.can_fetch(_text(url), _text(user_agent))

    def crawl_delay(self, user_agent: str | bytes) -> float | None:
        return self.rp.crawl_delay(_text(user_agent))


def forbidding_rule(text: str, url: str, user_agent: str | bytes) -> str | None:
    """The line that forbids a URL, with its number. Protego does not say, so it is asked again.

    The longest rule that matches decides. So the rules are let in longest first, and a binary
    search finds the one that turns the answer.
    """
    from protego import Protego

    lines = [line.partition("#")[0].strip() for line in text.splitlines()]
    rules = [number for number, line in enumerate(lines) if line[:3].lower() == "dis"]
    rules.sort(key=lambda number: -len(lines[number].partition(":")[2].strip()))

    def forbids_up_to(last: int) -> bool:
        emptied = set(rules[last + 1 :])  # Not left out, which could join two groups.
        kept = ("Disallow:" if number in emptied else line for number, line in enumerate(lines))
        return not Protego.parse("\n".join(kept)).can_fetch(url, _text(user_agent))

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
