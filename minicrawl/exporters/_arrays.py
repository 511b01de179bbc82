"""Reads a JSON array of any length, holding one of its members at a time."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import IO, Any

_CHUNK = 1 << 18
_LONGEST_TOKEN = 16  # other than a string: an error this near the end may be only a cut
_NOT_SPACE = re.compile(r"[^ \t\r\n\ufeff]")


class JsonArray:
    """Iterating raises a ValueError that says what is wrong. An empty file has no members."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self._decode = json.JSONDecoder().raw_decode
        self._window = ""
        self._at = 0
        self._passed = 0  # characters before the window
        self._passed_lines = 0
        self.open_length = 0  # in characters, up to the end of the last member

    def __iter__(self) -> Iterator[Any]:
        first = self._peek()
        if not first:
            return
        if first != "[":
            self._member()
            raise ValueError("it is JSON, but not an array of items")
        self._at += 1
        self.open_length = self._passed + self._at
        mark = self._peek()
        while mark != "]":
            member = self._member()
            self.open_length = self._passed + self._at
            yield member
            mark = self._peek()
            if mark == ",":
                self._at += 1
            elif mark != "]":
                raise self._invalid("Expecting ',' or ']'", self._at)
        self._at += 1
        if self._peek():
            raise self._invalid("Extra data", self._at)

    def _peek(self) -> str:
        while not (found := _NOT_SPACE.search(self._window, self._at)):
            self._at = len(self._window)
            if not self._read_on():
                return ""
        self._at = found.start()
        return found[0]

    def _member(self) -> Any:
        self._peek()
        while True:
            try:
                member, end = self._decode(self._window, self._at)
            except RecursionError:
                raise self._invalid("Nested too deeply", self._at) from None
            except json.JSONDecodeError as error:
                is_in_string = error.msg.startswith("Unterminated string")
                if not ((is_in_string or self._is_near_end(error.pos)) and self._read_on()):
                    raise self._invalid(error.msg, error.pos) from None
            else:
                if not (self._is_near_end(end) and self._read_on()):  # A number may go on.
                    self._at = end
                    return member

    def _is_near_end(self, place: int) -> bool:
        return place + _LONGEST_TOKEN >= len(self._window)

    def _read_on(self) -> bool:
        # Doubling keeps a huge member from being parsed once for each chunk.
        more = self._text.read(max(_CHUNK, len(self._window) - self._at))
        if more:
            self._passed += self._at
            self._passed_lines += self._window.count("\n", 0, self._at)
            self._window = self._window[self._at :] + more
            self._at = 0
        return bool(more)

    def _invalid(self, problem: str, place: int) -> ValueError:
        line = self._passed_lines + self._window.count("\n", 0, place) + 1
        return ValueError(f"it is not valid JSON ({problem}: line {line})")
