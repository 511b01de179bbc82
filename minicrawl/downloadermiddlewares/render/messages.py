"""What crosses between the reactor and the browser's thread."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

from minicrawl.core.lease import Unfinished
from minicrawl.downloadermiddlewares.render.options import Options
from minicrawl.exceptions import DownloadFailedError


class NoBrowser(Unfinished):
    """None can be started. The message says how to get one."""


class BrowserLost(DownloadFailedError):
    """The browser or the tab has crashed, or no longer answers."""


class Role(Enum):
    PAGE = auto()  # The tab goes to another address.
    FRAME = auto()
    PART = auto()  # a script, a style sheet, a request of a script's, and so on


class Wanted(NamedTuple):
    role: Role
    kind: str  # as the browser has it, in lower case
    method: str
    url: str
    headers: dict[str, str]
    body: bytes


class Given(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes


class Leave(Exception):
    """The tab was to go where it may not, or to what is no page. The visit is over."""


class Profile(NamedTuple):
    """A tab serves one, so that what a site stores there stays with one visitor."""

    cookiejar: Hashable
    is_direct: bool  # A WebSocket cannot be paused, so a proxy or a replay allows none.
    verifies: bool
    is_local: bool  # Only a page from a private address may open WebSockets to such addresses.


@dataclass(frozen=True)
class Visit:
    url: str
    page: Given
    options: Options
    profile: Profile
    user_agent: str
    cookies: list[Any]
    timeout: float
    # Its result is None for what the tab has to do without.
    fetch: Callable[[Wanted], Future[Given | None]]


@dataclass
class Sight:
    """What a visit has left."""

    url: str = ""
    html: str | None = None
    cookies: list[Any] | None = None
    screenshot: bytes | None = None
    script_result: Any = None
    error: Exception | None = None
