"""Opens the session, opens it again when it is suspended, and decides when to give up.

A sign-in has *worked* once a request that looked expired comes back good. Until then it counts as
an attempt, like one that raised. If attempts mend nothing, either the sign-in is broken or the
pages always look expired. *Witnesses*, pages that were good before, tell which. Only one that needs
the session proves it sound. On the word of the others no more than two pages are blamed, which also
bounds the sign-ins that mend nothing.

Machines take turns. Each finds the last one's state, and adopts it if it is news.
"""

from __future__ import annotations

import logging
import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from twisted.internet.defer import Deferred
from twisted.internet.task import deferLater
from twisted.python.failure import Failure

from minicrawl import signals
from minicrawl._async.coroutines import returns_deferred, to_deferred
from minicrawl._log import hide_passwords
from minicrawl._session.attributes import Attributes
from minicrawl._session.session import TOPIC, Session, State
from minicrawl._session.signin import SignIn
from minicrawl._session.witnesses import Verdict, Witnesses
from minicrawl.core.start import _own_start
from minicrawl.exceptions import CloseSpider, ConfigurationError, InvalidOutput

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.session")

GOOD_RESPONSES = "session/good_responses"
GOOD_FOR_EACH_BLAMED = 5
MAX_BLAMED_WITHOUT_PROOF = 2
BLAME_AFTER_ATTEMPTS = 2
MAX_PAUSE_SECONDS = 300
COOKIE_PATIENCE_SECONDS = 10
POLL_SECONDS = 0.05


class SignInFailed(Exception):
    """The session cannot be opened, so the crawl ends."""


class Keeper:
    def __init__(self, crawler: ICrawler, session: Session) -> None:
        self._crawler = crawler
        self._session = session
        self._max_attempts = crawler.settings.getint("SESSION_MAX_ATTEMPTS")
        self._delay = crawler.settings.getfloat("SESSION_RETRY_DELAY")
        if self._max_attempts < 1 or not 0 <= self._delay < math.inf:
            raise ConfigurationError(
                "SESSION_MAX_ATTEMPTS must be 1 or more, and SESSION_RETRY_DELAY 0 or more."
            )
        self._attributes = Attributes(crawler)
        self._witnesses = Witnesses(crawler, session)
        self._turn: Deferred[Any] | None = None
        self._work: Deferred[Any] | None = None
        self._is_closed = False
        session.on_suspended = self._renew
        crawler.signals.connect(self._begin, signals.engine_started)
        crawler.signals.connect(self._close, signals.spider_closed)

    def _begin(self) -> None:
        """The spider's start waits too, since it may use what the sign-in has found."""
        crawler = self._crawler
        start = crawler.start_from or partial(_own_start, crawler.spider)

        def start_when_open() -> Deferred[Any]:
            opened = self._session.when_open()
            opened.addErrback(lambda _: Deferred())  # The crawl is closing, and cancels its start.
            return opened.addCallback(lambda _: to_deferred(start()))

        crawler.start_from = start_when_open
        if not crawler.engine.is_closing:
            self._renew()

    def _close(self) -> Deferred[Any] | None:
        """A turn that has begun is waited for, so that no other machine waits for its lock."""
        self._is_closed = True
        turn = self._turn
        running = self._work or turn
        if running is not None:
            running.cancel()
        return turn

    def _renew(self) -> None:
        def work(last: Any) -> Deferred[Any]:
            self._work = self._take_turn(last)
            return self._work

        self._work = None
        self._turn = self._crawler.shared.take_turn(TOPIC, work)
        self._turn.addErrback(self._broke).addCallback(self._enter)

    def _broke(self, failure: Failure) -> State:
        return State(uuid4().hex, failure=f"The session could not be opened: {_why(failure.value)}")

    def _enter(self, fields: Any) -> None:
        crawler = self._crawler
        state = State(*fields)
        if self._is_closed:
            return
        if state.failure:
            crawler.failures.record("run", SignInFailed(state.failure))
            crawler.engine.close_spider(reason="sign_in_failed")
        crawler.shared.pass_spider_on()
        crawler.shared.tell_workers(TOPIC, "state", ["state", *state])
        self._session.enter(state)

    @returns_deferred
    async def _take_turn(self, last: Any) -> list[Any]:
        session = self._session
        if last is not None and State(*last).id != session.state.id:
            state = State(*last)
            self._attributes.adopt(state.attributes)
            # That fact was published after the cookies.
            await self._wait(COOKIE_PATIENCE_SECONDS, lambda: session.last["opened"] == state.id)
            return list(state)
        state = await self._next_state(session.state)
        state = state._replace(
            id=uuid4().hex, cookies=sorted(session.cookies), attributes=self._attributes.texts
        )
        session.tell("opened", state.id)
        return list(state)

    async def _next_state(self, old: State) -> State:
        session = self._session
        proof = "mended" if old.is_renewal else "good"

        def has_worked() -> bool:
            return bool(old.id) and session.last[proof] == old.id

        if old.attempts:
            await self._wait(self._pause_after(old.attempts), has_worked)
        attempts = 0 if has_worked() else old.attempts
        old = old._replace(is_excused=old.is_excused and attempts > 0)
        has_tried = attempts >= min(BLAME_AFTER_ATTEMPTS, self._max_attempts)
        # A site that has forbidden one page may forbid many, which are not worth sign-ins each.
        if has_tried or (old.blamed and session.private_page):
            verdict = await self._witnesses.verdict()
            may_blame = self._may_blame(len(old.blamed) + len(session.suspects), verdict)
            if may_blame and (has_tried or verdict == "sound"):
                blamed = [url for url, suspect in session.suspects.items() if suspect.times]
                return old._replace(attempts=0 if blamed else attempts, blamed=old.blamed + blamed)
            has_served = session.last["good"] == old.id
            if has_tried and has_served and verdict == "broken" and not old.is_excused:
                # It may have expired in earnest. Only once, since those pages may be public.
                attempts -= 1
                old = old._replace(is_excused=True)
        if attempts >= self._max_attempts:
            example = hide_passwords(next(iter(session.suspects), ""))
            return State(
                failure=f"Pages such as {example} still look expired after {attempts} sign-ins. "
                "Check the credentials, that session_expired() is true only when signed out, and "
                "that any token is added as a request is sent."
            )
        state = await self._sign_in(old, attempts)
        return state if state.failure else await self._try_worst_suspect(state)

    async def _sign_in(self, old: State, attempts: int) -> State:
        crawler = self._crawler
        logger.info("The session has expired; signing in again" if old.id else "Signing in")
        while True:
            attempts += 1
            crawler.stats.inc_value("session/sign_ins")
            try:
                await SignIn(crawler, self._attributes).run()
            except (CloseSpider, InvalidOutput) as error:
                return State(failure=f"The sign-in failed: {_why(error)}")
            except Exception as error:
                if self._is_closed:
                    raise
                logger.debug("The sign-in raised", exc_info=error)
                cause = _why(error)
            else:
                return old._replace(attempts=attempts, is_renewal=bool(old.id))
            if attempts >= self._max_attempts:
                return State(
                    failure=f"The sign-in failed {attempts} times, last with {cause}. Check the "
                    "credentials and open_session(); -L DEBUG shows the traceback."
                )
            pause = self._pause_after(attempts)
            logger.warning("The sign-in failed (%s). Trying again in %g seconds.", cause, pause)
            await deferLater(crawler.clock, pause)

    def _pause_after(self, attempts: int) -> float:
        doubled = self._delay * 2.0 ** min(attempts - 1, 30)
        return float(min(doubled, max(self._delay, MAX_PAUSE_SECONDS)))

    def _may_blame(self, pages: int, verdict: Verdict) -> bool:
        if verdict != "sound" and (verdict != "likely" or pages > MAX_BLAMED_WITHOUT_PROOF):
            return False
        good = self._crawler.stats.get_value(GOOD_RESPONSES, 0)
        return bool(pages <= 1 + good // GOOD_FOR_EACH_BLAMED)

    async def _try_worst_suspect(self, state: State) -> State:
        """A page that signs out takes others with it each time, so it is tried alone."""
        suspects = self._session.suspects
        times, url = max(
            ((each.times, url) for url, each in suspects.items() if each.method == "GET"),
            default=(0, ""),
        )
        has_served = self._crawler.stats.get_value(GOOD_RESPONSES, 0) >= len(suspects)
        if times < BLAME_AFTER_ATTEMPTS or not has_served:
            return state
        others = [
            each for each, suspect in suspects.items() if each != url and suspect.method == "GET"
        ]
        is_mended = bool(others) and await self._witnesses.is_mended(others[-1])
        verdict = "sound" if is_mended else await self._witnesses.verdict()
        # Without proof, the others that expired with it speak against the session.
        pages = len(state.blamed) + (1 if verdict == "sound" else len(suspects))
        if not self._may_blame(pages, verdict) or await self._witnesses.look_at(url) != "expired":
            return state
        return state._replace(attempts=0, blamed=[*state.blamed, url])

    async def _wait(self, seconds: float, is_over: Callable[[], bool]) -> None:
        clock = self._crawler.clock
        deadline = clock.seconds() + seconds
        while not is_over() and clock.seconds() < deadline:
            await deferLater(clock, POLL_SECONDS)


def _why(error: BaseException | None) -> str:
    text = error.reason if isinstance(error, CloseSpider) else f"{type(error).__name__}: {error}"
    return hide_passwords(text)
