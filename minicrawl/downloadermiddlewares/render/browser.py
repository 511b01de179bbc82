"""The browser and its tabs, in a thread of their own. One that is lost is replaced."""

from __future__ import annotations

import asyncio
import os
import signal
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any, TypeVar

from playwright import async_api
from playwright.async_api import Error
from twisted.internet.defer import Deferred

from minicrawl._async.reactor import get_reactor
from minicrawl.downloadermiddlewares.render.messages import (
    BrowserLost,
    NoBrowser,
    Profile,
    Sight,
    Visit,
)
from minicrawl.downloadermiddlewares.render.programs import installed_browser
from minicrawl.downloadermiddlewares.render.tab import NO_PROXY, Tab

T = TypeVar("T")

VISITS_PER_TAB = 100  # Then its process goes, with whatever pages have left in it.
START_SECONDS = 60
ANSWER_SECONDS = 10

_ARGUMENTS = (
    f"--host-resolver-rules=MAP {NO_PROXY} ~NOTFOUND",
    # All frames in the tab's process, where its requests are paused.
    "--disable-site-isolation-trials",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-gpu",
)


class _Process:
    """One run of the browser's program."""

    def __init__(self, playwright: async_api.Playwright, browser: async_api.Browser) -> None:
        self.playwright = playwright
        self.browser = browser
        self.idle: list[Tab] = []
        self.tabs = 0
        self.pid: int | None = None
        self.is_lost = False

    async def ask_pid(self) -> None:
        session = await self.browser.new_browser_cdp_session()
        answer = await session.send("SystemInfo.getProcessInfo")
        self.pid = next(each["id"] for each in answer["processInfo"] if each["type"] == "browser")
        await session.detach()

    async def close_tab(self, tab: Tab) -> None:
        self.tabs -= 1
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await tab.page.context.close()
                await self.ask_pid()  # Closing does not fail in a browser that has died.
        except (Error, TimeoutError):
            self.give_up()

    def give_up(self) -> None:
        if not self.is_lost and self.pid is not None and self.browser.is_connected():
            with suppress(OSError):
                os.kill(self.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        self.is_lost = True

    async def stop(self) -> None:
        if not self.is_lost:
            with suppress(Error, TimeoutError):
                await asyncio.wait_for(self.browser.close(), ANSWER_SECONDS)
        self.give_up()
        with suppress(Exception):  # Its driver may be what has died.
            await asyncio.wait_for(self.playwright.stop(), ANSWER_SECONDS)


class Browser:
    """``show`` and ``close`` are for the reactor. The caller keeps to ``max_tabs`` at a time."""

    def __init__(self, launch_options: dict[str, Any], max_tabs: int) -> None:
        self._launch_options = launch_options
        self._max_tabs = max_tabs
        self._process: _Process | None = None
        self._starting = asyncio.Lock()
        self._loop = asyncio.new_event_loop()
        Thread(target=self._run, name="minicrawl-browser", daemon=True).start()

    def show(self, visit: Visit) -> Deferred[Sight]:
        return self._in_thread(self._show(visit))

    def close(self) -> Deferred[None]:
        def end_thread(result: Any) -> Any:
            self._loop.call_soon_threadsafe(self._loop.stop)
            return result

        return self._in_thread(self._close()).addBoth(end_thread)

    def _run(self) -> None:
        self._loop.run_forever()
        self._loop.close()

    def _in_thread(self, work: Coroutine[Any, Any, T]) -> Deferred[T]:
        done: Deferred[Any] = Deferred()
        reactor = get_reactor()
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        future.add_done_callback(lambda _: reactor.callFromThread(done.callback, None))
        return done.addCallback(lambda _: future.result())

    async def _show(self, visit: Visit) -> Sight:
        process = await self._running_process()
        try:
            tab = await asyncio.wait_for(self._tab_for(process, visit.profile), START_SECONDS)
        except Exception as error:
            process.give_up()
            raise BrowserLost("The browser did not open a tab.") from error
        try:
            sight = await tab.show(visit)
        finally:
            if tab.is_sound and tab.visits < VISITS_PER_TAB:
                process.idle.append(tab)
            else:
                await process.close_tab(tab)
        if sight.error is not None and (process.is_lost or not process.browser.is_connected()):
            raise BrowserLost("The browser crashed, or no longer answered.")
        return sight

    async def _tab_for(self, process: _Process, profile: Profile) -> Tab:
        fitting = [each for each in process.idle if each.profile == profile and each.is_sound]
        if fitting:
            process.idle.remove(fitting[-1])
            return fitting[-1]
        process.tabs += 1
        if process.tabs > self._max_tabs and process.idle:
            await process.close_tab(process.idle.pop(0))
        return await Tab.open(process.browser, profile)

    async def _running_process(self) -> _Process:
        async with self._starting:
            process = self._process
            if process is not None and (process.is_lost or not process.browser.is_connected()):
                self._process = None
                await process.stop()
            if self._process is None:
                self._process = await self._start()
            return self._process

    async def _start(self) -> _Process:
        playwright = await async_api.async_playwright().start()
        options: dict[str, Any] = {
            "timeout": 1000 * START_SECONDS,
            **self._launch_options,
            "args": [*_ARGUMENTS, *self._launch_options.get("args", ())],
            "proxy": {"server": NO_PROXY, "bypass": "<-loopback>"},
            # A crawl that is told to stop still finishes its pages.
            "handle_sigint": False,
            "handle_sigterm": False,
        }
        try:
            has_its_own = Path(playwright.chromium.executable_path).exists()
            if not (has_its_own or "channel" in options or "executable_path" in options):
                options["executable_path"] = _found(installed_browser())
            process = _Process(playwright, await playwright.chromium.launch(**options))
            await process.ask_pid()
        except Exception as error:
            await playwright.stop()
            if isinstance(error, NoBrowser):
                raise
            raise NoBrowser(
                f"The browser does not start: {str(error).partition(chr(10))[0].rstrip('.')}. "
                "Check RENDER_LAUNCH_OPTIONS, or run: playwright install --with-deps chromium"
            ) from error
        return process

    async def _close(self) -> None:
        async with self._starting:
            if self._process is not None:
                await self._process.stop()


def _found(program: str | None) -> str:
    if program is None:
        raise NoBrowser(
            "Rendering needs Chrome or Chromium, and none was found. "
            "Run: playwright install --with-deps chromium"
        )
    return program
