"""What a sign-in puts on the spider, such as a token, for the other machines of a job."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.session")

_NEVER = ("crawler", "settings", "start_urls", "_rules")


class Attributes:
    """It watches only while the sign-in's code runs, since other callbacks go on meanwhile."""

    def __init__(self, crawler: ICrawler) -> None:
        self._spider = crawler.spider
        self._shared = crawler.shared
        self._before: dict[str, tuple[Any, str | None]] = {}
        self.texts: dict[str, str] = {}  # all that any sign-in has set

    def watch(self) -> None:
        self._before = self._look()

    def note_changes(self) -> None:
        for name, (value, text) in self._look().items():
            old_value, old_text = self._before.get(name, (None, ""))
            if text is not None and text != old_text:
                self.texts[name] = text
            elif text is None and value is not old_value:
                logger.warning(
                    "The sign-in set spider.%s to a %s, which cannot reach the other machines. "
                    "Keep the token itself, as text.",
                    *(name, type(value).__name__),
                )

    def adopt(self, texts: dict[str, str]) -> None:
        self.texts = dict(texts)
        for name, text in texts.items():
            vars(self._spider)[name] = self._shared.turns.loads(text)

    def _look(self) -> dict[str, tuple[Any, str | None]]:
        turns = self._shared.turns
        if turns is None:
            return {}
        inherited = {
            name: value
            for cls in reversed(type(self._spider).__mro__)
            for name, value in vars(cls).items()
            if isinstance(value, dict) and not name.startswith("__")
        }
        members = inherited | vars(self._spider)
        return {n: (value, turns.dumps(value)) for n, value in members.items() if n not in _NEVER}
