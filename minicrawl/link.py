"""A link found on a page."""

from __future__ import annotations

from dataclasses import dataclass

__all__ = ["Link"]


@dataclass(slots=True, unsafe_hash=True, init=False)
class Link:
    """An absolute URL, the text of its anchor, and whether the page marks it ``nofollow``."""

    url: str
    text: str
    fragment: str
    nofollow: bool

    def __init__(
        self, url: str, text: str = "", fragment: str = "", nofollow: bool = False
    ) -> None:
        if not isinstance(url, str):
            raise TypeError(f"A link's URL must be a str, not {type(url).__name__}")
        self.url = url
        self.text = text
        self.fragment = fragment
        self.nofollow = nofollow
