"""One tab, and what it does with a page. It runs in the browser's thread."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from importlib.resources import files
from time import monotonic
from typing import Any, Self

from playwright.async_api import Browser, CDPSession, Error, Page

from minicrawl.downloadermiddlewares.render.messages import BrowserLost, Profile, Sight, Visit
from minicrawl.downloadermiddlewares.render.options import Action
from minicrawl.downloadermiddlewares.render.relay import Relay
from minicrawl.exceptions import DownloadTimeoutError, RenderError

NO_PROXY = "no-proxy.invalid"
# The longest waits for a page to come to rest, since some never do.
REST_SECONDS = 10.0
REST_SECONDS_WITH_A_SELECTOR = 1.0
LAST_LOOK_SECONDS = 2.0
MAX_SCROLLS = 1000


class Tab:
    def __init__(self, profile: Profile, page: Page, session: CDPSession, relay: Relay) -> None:
        self.profile = profile
        self.page = page
        self.visits = 0
        self.is_sound = True
        self._session = session
        self._relay = relay
        self._user_agent = ""
        self._has_cookies = False
        self._loading: set[Any] = set()
        self._has_loaded = asyncio.Event()
        self._requests = 0
        self._doing = ""
        page.on("request", self._began)
        page.on("requestfinished", self._ended)
        page.on("requestfailed", self._ended)
        page.on("crash", self._crashed)
        page.on("popup", _close_popup)

    @classmethod
    async def open(cls, browser: Browser, profile: Profile) -> Self:
        direct = "<-loopback>,ws://*,wss://*" if profile.is_direct else "<-loopback>"
        context = await browser.new_context(
            proxy={"server": NO_PROXY, "bypass": direct},
            ignore_https_errors=not profile.verifies,
            service_workers="block",
            accept_downloads=False,
        )
        if profile.is_local:
            # The browser did not download the page, and so takes it for one from the internet.
            with suppress(Error):  # Older ones know neither the permission nor the ban.
                await context.grant_permissions(["local-network-access"])
        context.set_default_timeout(0)  # A visit has one limit for all of it.
        await context.add_init_script(files(__package__).joinpath("page.js").read_text("utf-8"))
        page = await context.new_page()
        session = await context.new_cdp_session(page)
        tree = await session.send("Page.getFrameTree")
        relay = Relay(session, tree["frameTree"]["frame"]["id"])
        await session.send("Fetch.enable")
        return cls(profile, page, session, relay)

    def _began(self, request: Any) -> None:
        self._requests += 1
        self._loading.add(request)
        self._has_loaded.clear()

    def _ended(self, request: Any) -> None:
        self._loading.discard(request)
        if not self._loading:
            self._has_loaded.set()

    def _crashed(self, page: Page) -> None:
        self.is_sound = False

    async def show(self, visit: Visit) -> Sight:
        self.visits += 1
        self._loading.clear()
        self._has_loaded.set()
        self._relay.begin(visit)
        sight = Sight()
        work = asyncio.create_task(self._work(visit, sight))
        leaving = asyncio.create_task(self._relay.has_left.wait())
        try:
            await asyncio.wait(
                [work, leaving], timeout=visit.timeout, return_when="FIRST_COMPLETED"
            )
            if work.done():
                sight.error = self._described(work.exception())
            elif not leaving.done():
                sight.error = DownloadTimeoutError(
                    f"After {visit.timeout:g} seconds the browser was still {self._doing}."
                )
        finally:
            work.cancel()
            leaving.cancel()
            self._relay.end()
        await self._look_and_leave(sight)
        return sight

    def _described(self, error: BaseException | None) -> Exception | None:
        if not isinstance(error, Error):
            assert error is None or isinstance(error, Exception)
            return error
        cause = error.message.partition("\n")[0]
        if self.page.is_closed() or not self.is_sound:
            self.is_sound = False
            raise BrowserLost(f"The browser crashed: {cause}")
        return RenderError(f"The browser failed while {self._doing}: {cause}")

    async def _look_and_leave(self, sight: Sight) -> None:
        self.is_sound = False
        with suppress(Error, TimeoutError):  # A script of the page's may never end.
            async with asyncio.timeout(LAST_LOOK_SECONDS if sight.html is None else REST_SECONDS):
                sight.cookies = await self.page.context.cookies()
                self._has_cookies = bool(sight.cookies)
                if sight.html is None and sight.error is not None:
                    await self._read(sight)
                await self.page.goto("about:blank", wait_until="commit")
                self.is_sound = sight.error is None

    async def _work(self, visit: Visit, sight: Sight) -> None:
        self._doing = "loading the page"
        await self._take_identity(visit)
        await self.page.goto(visit.url, wait_until="commit")
        options = visit.options
        is_first = [action.name for action in options.actions[:1]] == ["wait_for"]
        if not is_first:
            await self._rest(REST_SECONDS)
        for action in options.actions:
            await self._do(action, sight)
        self._doing = "reading the page"
        await self._read(sight)
        if options.screenshot:
            sight.screenshot = await self.page.screenshot(full_page=True)

    async def _take_identity(self, visit: Visit) -> None:
        if visit.user_agent != self._user_agent:
            agent = {"userAgent": visit.user_agent}
            await self._session.send("Emulation.setUserAgentOverride", agent)
            self._user_agent = visit.user_agent
        context = self.page.context
        if self._has_cookies:
            await context.clear_cookies()
        try:
            if visit.cookies:
                await context.add_cookies(visit.cookies)
        except Error:  # One that the browser refuses must not cost the others.
            for cookie in visit.cookies:
                with suppress(Error):
                    await context.add_cookies([cookie])

    async def _do(self, action: Action, sight: Sight) -> None:
        page = self.page
        value = action.value
        seconds = REST_SECONDS
        if action.name == "fill":
            self._doing = f"looking for {value[0]!r}, to fill it"
            field = page.locator(value[0]).first
            is_list = await field.evaluate("field => field.tagName === 'SELECT'")
            await (field.select_option if is_list else field.fill)(value[1])
        elif action.name == "click":
            self._doing = f"looking for {value!r}, to click it"
            await page.locator(value).first.click()
        elif action.name == "scroll":
            self._doing = "scrolling, as the page had not ended"
            await self._scroll(MAX_SCROLLS if value is True else value)
        elif action.name == "wait_for":
            self._doing = f"waiting for {value!r}"
            await page.locator(value).first.wait_for(state="attached")
            seconds = REST_SECONDS_WITH_A_SELECTOR
        elif action.name == "wait":
            self._doing = f"waiting for {value:g} seconds"
            await asyncio.sleep(value)
        else:
            self._doing = "running the script"
            sight.script_result = await page.evaluate(value)
        await self._rest(seconds)

    async def _scroll(self, times: int) -> None:
        for _ in range(times):
            # A jump is quick, but passes over what loads only when it comes into view.
            if not (await self._grows_after("jump") or await self._grows_after("sweep")):
                return

    async def _grows_after(self, move: str) -> bool:
        size = await self._evaluate("__minicrawl.size()")
        await self._evaluate(f"__minicrawl.{move}()")
        await self._rest(REST_SECONDS)
        return bool(size != await self._evaluate("__minicrawl.size()"))

    async def _rest(self, seconds: float) -> None:
        """Until a moment has passed in which nothing was loading, changing or about to happen."""
        await self.page.wait_for_load_state("domcontentloaded")
        end = monotonic() + seconds
        while (left := end - monotonic()) > 0:
            requests = self._requests
            was_loading = bool(self._loading)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_loaded.wait(), left)
            await self._evaluate("time => __minicrawl.rest(time)", 1000 * (end - monotonic()))
            if self._requests == requests and not (was_loading and self._loading):
                return

    async def _read(self, sight: Sight) -> None:
        sight.url, sight.html = await self._evaluate("[location.href, __minicrawl.html()]")

    async def _evaluate(self, script: str, argument: Any = None) -> Any:
        """In whichever document the tab ends up with."""
        while True:
            try:
                return await self.page.evaluate(script, argument)
            except Error as error:
                if "navigat" not in error.message:
                    raise
                await self.page.wait_for_load_state("domcontentloaded")


async def _close_popup(page: Page) -> None:
    with suppress(Error):
        await page.close()
