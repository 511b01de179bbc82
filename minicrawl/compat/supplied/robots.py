"""robots.txt, read by the standard library."""

from __future__ import annotations

from typing import Any, Self
from urllib.robotparser import RobotFileParser

from minicrawl.robotstxt import MAX_SIZE, RobotParser, product_token
from minicrawl.utils.python import to_unicode


def decode_robotstxt(robotstxt_body: bytes, spider: Any, to_native_str_type: bool = False) -> str:
    """Bytes that are not UTF-8 are left out; with ``to_native_str_type``, the whole file is."""
    try:
        return robotstxt_body.decode("utf-8-sig", "strict" if to_native_str_type else "ignore")
    except UnicodeDecodeError:
        return ""


class PythonRobotParser(RobotParser):
    """Here the first rule that matches decides, and not the longest."""

    def __init__(self, robotstxt_body: bytes, spider: Any = None) -> None:
        self.spider = spider
        self.rp = RobotFileParser()
        self.rp.parse(decode_robotstxt(robotstxt_body[:MAX_SIZE], spider).splitlines())

    @classmethod
    def from_crawler(cls, crawler: Any, robotstxt_body: bytes) -> Self:
        return cls(robotstxt_body, crawler and crawler.spider)

    def allowed(self, url: str | bytes, user_agent: str | bytes) -> bool:
        return self.rp.can_fetch(product_token(user_agent), to_unicode(url))

    def crawl_delay(self, user_agent: str | bytes) -> float | None:
        seconds = self.rp.crawl_delay(product_token(user_agent))
        return None if seconds is None else float(seconds)
