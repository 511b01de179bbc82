"""The session as each process sees it: which one holds, and whether requests must wait.

Theory of operation
-------------------
Each sign-in gives a ``State`` with a new id, and a request notes the id under which it goes out.
A response that looks expired under the current id *suspends* the session; one under an older id
is only sent again. So all that were in flight share one sign-in.

    suspended --> open --> suspended --> ... --> failed

What a process sees, it publishes as a fact, and so every process and machine suspends. Only a
``Keeper`` ends that. A crawl with workers has it in the parent, so no worker dies with a sign-in.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from twisted.internet.defer import Deferred

from minicrawl.core.slots import Recalled

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

TOPIC = "session"
GOOD_PAGES = 8


class State(NamedTuple):
    id: str = ""
    attempts: int = 0  # sign-ins in a row, this one too, that are not known to have worked
    is_renewal: bool = False
    blamed: list[str] = []  # URLs that look expired though the session is sound
    cookies: list[str] = []  # the names of those that sign-ins set
    attributes: dict[str, str] = {}
    failure: str = ""
    is_excused: bool = False  # One of these attempts has gone uncounted.


class Suspect(NamedTuple):
    times: int  # that it had expired before
    method: str


class Session:
    def __init__(self, crawler: ICrawler) -> None:
        self._shared = crawler.shared
        self.state = State()
        self.is_suspended = True
        self.cookies: set[str] = set()
        # The last session that gave a good response, that mended an expired one, and that opened.
        self.last = {"good": "", "mended": "", "opened": ""}
        self.good_pages = deque[str](maxlen=GOOD_PAGES)  # the latest, which may be public
        self.private_page = ""  # one that is known to need the session
        self.sign_in_page = ""  # where a redirect last ended in an expiry
        self.suspects: dict[str, Suspect] = {}  # by URL: what has expired under this id
        self.on_suspended: Callable[[], None] = lambda: None
        self._waiters: list[Deferred[None]] = []

    @classmethod
    def of(cls, crawler: ICrawler) -> Session:
        holders = crawler.shared.holders
        if TOPIC not in holders:
            holders[TOPIC] = cls(crawler)
        session: Session = holders[TOPIC]
        return session

    def when_open(self) -> Deferred[None]:
        waiter: Deferred[None] = Deferred()
        self._waiters.append(waiter)
        self._release()
        return waiter

    def is_current(self, session_id: str) -> bool:
        return session_id == self.state.id and not self.is_suspended

    def tell(self, kind: str, *details: Any) -> None:
        self._shared.publish(TOPIC, kind, [kind, *details])
        self.hear([kind, *details])

    def hear(self, fact: list[Any]) -> None:
        """It may come twice, or from an earlier run, whose ids match nothing."""
        kind, *details = fact
        if kind == "state":
            self.enter(State(*details))
        elif kind == "expired":
            self._hear_expired(*details)
        elif kind == "served":
            self.good_pages.extend([url for url in details if url not in self.good_pages])
        elif kind == "private":
            [self.private_page] = details
        elif kind in self.last:
            self._hear_success(kind, *details)

    def enter(self, state: State) -> None:
        self.state = state
        self.cookies.update(state.cookies)
        self.suspects = {}
        self.is_suspended = bool(state.failure)
        self._release()

    def _hear_expired(self, session_id: str, url: str, times: int, method: str) -> None:
        if session_id == self.state.id:
            suspect = Suspect(times, method)
            self.suspects[url] = max(suspect, self.suspects.get(url, suspect))
            if not self.is_suspended:
                self.is_suspended = True
                self.on_suspended()

    def _hear_success(self, kind: str, session_id: str, url: str = "") -> None:
        if self.last[kind] != self.state.id or not self.state.id or kind == "opened":
            self.last[kind] = session_id
        if url and url not in self.good_pages:
            self.good_pages.append(url)

    def _release(self) -> None:
        failure = self.state.failure
        while self._waiters and (failure or not self.is_suspended):
            waiter = self._waiters.pop(0)
            if waiter.called:
                continue
            if failure:
                waiter.errback(Recalled(failure))
            else:
                waiter.callback(None)
