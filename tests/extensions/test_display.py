"""The program on a pseudo-terminal, whose output a terminal emulator turns into a screen."""

import os
import select
import signal
import subprocess
import sys
import threading
import time

import pytest

from tests.support import cli
from tests.support.site import Reply

pty = pytest.importorskip("pty")
termios = pytest.importorskip("termios")
fcntl = pytest.importorskip("fcntl")

import pyte  # noqa: E402

SPIDER = """
    import sys, time
    from pathlib import Path
    import minicrawl

    class Shop(minicrawl.Spider):
        name = "shop"
        custom_settings = {{"STATS_DUMP": False, "RETRY_TIMES": 0, "LOG_FORMAT": "%(message)s"}}

        async def start(self):
            yield minicrawl.Request("{0}/full", meta={{"download_slot": "[red]a\\x1b[2J\\nb"}})
            yield minicrawl.Request("{0}/quick")
            yield minicrawl.Request("{0}/held", self.last)

        def parse(self, response):
            yield {{"a": 1}}

        def last(self, response):
            print("one\\ntwo\\nthree")
            self.logger.info("logged")
            if response.text == "hang":
                Path("hanging").touch()
                time.sleep(50)
"""


class Terminal:
    def __init__(self, folder, words, env, stdout):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, bytes([40, 0, 80, 0, 0, 0, 0, 0]))
        self.emulate(pyte.Screen(80, 40))
        plain = {name: value for name, value in os.environ.items() if "COLOR" not in name}
        self.process = subprocess.Popen(
            [sys.executable, "-m", "minicrawl", "runspider", "shop.py", *words],
            cwd=folder,
            env={**plain, "TERM": "xterm", **env},
            stdin=subprocess.DEVNULL,
            stdout=stdout or slave,
            stderr=slave,
        )
        os.close(slave)

    def emulate(self, screen):
        self.screen, self.raw, self._stream = screen, b"", pyte.ByteStream(screen)

    @property
    def lines(self):
        return [" ".join(line.split()) for line in self.screen.display if line.strip()]

    def read_until(self, condition):
        while not condition():
            assert self._read(), self.lines

    def finish(self):
        while self._read():
            pass
        return self.process.wait()

    def close(self):
        with self.process:
            self.process.kill()
        os.close(self._master)

    def _read(self):
        if not select.select([self._master], [], [], 0.02)[0]:
            return True
        try:
            data = os.read(self._master, 65536)
        except OSError:
            return False
        self.raw += data
        self._stream.feed(data)
        return bool(data)


@pytest.fixture
def release(site):
    """Lets the last page through, with the given text."""
    gate, texts = threading.Event(), [""]
    site["/held"] = lambda visit: gate.wait(50) and texts[-1]
    yield lambda text="": (texts.append(text), gate.set())
    gate.set()


@pytest.fixture
def start(site, tmp_path, release):
    site["/quick"], site["/full"] = "page", Reply("", 429, {"Retry-After": "500"})
    cli.write(tmp_path / "shop.py", SPIDER.format(site.origin))
    terminals = []

    def start(*words, stdout=None, **env):
        terminals.append(Terminal(tmp_path, words, env, stdout))
        return terminals[-1]

    yield start
    for terminal in terminals:
        terminal.close()


def wait_for_panel(terminal):
    def is_complete():
        last = ["", "", *terminal.lines][-2:]
        return last[0].startswith("busy hosts 1") and last[1].endswith(" s)")

    def has_counts():  # Each worker passes its own in its own time.
        return all(row in "\n".join(terminal.lines) for row in ("pages 2 ", "items 1 ", "errors 1"))

    terminal.read_until(lambda: is_complete() and has_counts())


def has_panel(terminal):
    return any(line.startswith(("pages", "queued", "busy", "asleep")) for line in terminal.lines)


@pytest.mark.parametrize("workers", ["1", "2"])
def test_it_stands_under_the_log_and_leaves_only_the_log(start, release, workers):
    terminal = start("--workers", workers)
    wait_for_panel(terminal)
    title, pages, items, queued, errors, busy, asleep = terminal.lines[-7:]
    assert title.startswith("shop 0:00:")
    assert pages.startswith("pages 2 ")
    assert items.endswith(" a second")
    assert queued == "queued 0 1 downloading"
    assert errors == "errors 1 HTTP status 429 (1)"
    assert busy == "busy hosts 1 127.0.0.1 (1)"
    assert asleep.startswith("asleep 1 [red]a\\x1b[2J b (")
    assert b"\x1b[1;31m" in terminal.raw
    log = terminal.lines[:-7]
    release()
    assert terminal.finish() == 0
    assert terminal.lines[: len(log) + 4] == [*log, "one", "two", "three", "logged"]
    assert "Spider shop opened" in log
    assert not has_panel(terminal)


def test_a_window_that_shrank_unannounced_keeps_no_copy_in_its_history(start, release):
    terminal = start()
    wait_for_panel(terminal)
    terminal.emulate(screen := pyte.HistoryScreen(80, 3))
    terminal.read_until(lambda: terminal.raw.count(b"asleep") >= 2)
    release()
    assert terminal.finish() == 0
    gone = ["".join(row[column].data for column in range(80)) for row in screen.history.top]
    assert "one" in map(str.strip, gone)
    assert not [row for row in gone if "0:00:" in row or "a second" in row]


def test_no_color(start):
    terminal = start(NO_COLOR="1")
    wait_for_panel(terminal)
    assert b"\x1b[0m" not in terminal.raw


def test_two_interrupts_of_a_stuck_callback_leave_the_terminal_sound(start, release, tmp_path):
    terminal = start()
    wait_for_panel(terminal)
    modes = set(pyte.Screen(80, 40).mode)
    release("hang")
    terminal.read_until((tmp_path / "hanging").exists)
    while terminal.process.poll() is None:
        terminal.process.send_signal(signal.SIGINT)
        time.sleep(0.05)
    assert terminal.finish() == -signal.SIGINT
    assert terminal.lines[-1] == "logged"
    assert terminal.screen.mode == modes
    assert not terminal.screen.cursor.hidden


def test_it_goes_at_the_first_interrupt(start):
    terminal = start()
    wait_for_panel(terminal)
    terminal.process.send_signal(signal.SIGINT)
    terminal.read_until(lambda: "Closing spider shop (shutdown)" in terminal.lines)
    assert not has_panel(terminal)


@pytest.mark.parametrize(
    ("words", "options"),
    [
        (["-s", "LIVE_DISPLAY_ENABLED=0"], {}),
        (["-o", "-"], {}),
        ([], {"TERM": "dumb"}),
        ([], {"stdout": subprocess.PIPE}),
    ],
)
def test_plain_lines_when_it_is_off(start, words, options):
    terminal = start("-s", "LOGSTATS_INTERVAL=0.3", *words, **options)
    terminal.read_until(lambda: terminal.raw.count(b"1 items (0 a minute), 1 asleep") >= 2)
    assert b"\x1b" not in terminal.raw
    assert b"LiveDisplay" not in terminal.raw


def test_a_plain_crawl_imports_nothing_of_the_display_or_the_report(start, release, tmp_path):
    release()
    result = cli.run("runspider", "shop.py", cwd=tmp_path, env={"PYTHONVERBOSE": "1"})
    assert "import 'minicrawl.extensions.display'" in result.stderr
    for module in ("rich", "minicrawl.extensions.display.", "minicrawl.extensions.report."):
        assert f"import '{module}" not in result.stderr
