"""From a command line to a command that has run, and its exit status."""

from __future__ import annotations

import atexit
import io
import logging
import os
import signal
import sys
import traceback
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import NoReturn

from twisted.python.failure import Failure

from minicrawl._async.buffers import flush_files
from minicrawl._log import configure_logging, printable
from minicrawl._version import __version__
from minicrawl.commands import ScrapyCommand
from minicrawl.commands._arguments import did_you_mean
from minicrawl.commands._errors import describe
from minicrawl.commands._registry import command_names, find_command
from minicrawl.exceptions import ConfigurationError, UsageError
from minicrawl.settings import SETTINGS_PRIORITIES, Settings
from minicrawl.settings._project import get_project_settings, inside_project


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}.")


def dispatch(words: list[str], settings: Settings | None) -> int:
    _escape_what_stdout_cannot_encode()
    return _Invocation().run(words, settings)


def _escape_what_stdout_cannot_encode() -> None:
    """A pipe on Windows is in cp1252, where printing scraped text would end the command."""
    stdout = sys.stdout
    if not isinstance(stdout, io.TextIOWrapper) or stdout.encoding.lower() == "utf-8":
        return
    if stdout.errors in ("strict", "surrogateescape"):
        stdout.reconfigure(errors="backslashreplace")


class _Invocation:
    def __init__(self) -> None:
        self.command = ScrapyCommand()
        self.usage = "Run `minicrawl -h` to see the commands."
        self.signal: int | None = None
        # Registered before the user's code loads, so that it runs after the user's exit handlers.
        atexit.register(self._die_of_signal)

    def run(self, words: list[str], settings: Settings | None) -> int:
        try:
            if words[:2] == ["exec", "--"]:
                # The rest is another program's, and so is the choice to load the project.
                from minicrawl.commands.exec import run_program

                return run_program(words[2:])
            self._execute(words, get_project_settings() if settings is None else settings)
            sys.stdout.flush()
            status = self.command.exitcode
        except KeyboardInterrupt:
            self.signal = signal.SIGINT
        except BrokenPipeError:
            # The reader, such as `head`, has left. Python would try the pipe again as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            status = 1
        except Exception as error:
            self._report(error)
            status = 2 if isinstance(error, UsageError | ConfigurationError) else 1
        self.signal = self.signal or getattr(self.command.crawler_process, "interrupted_by", None)
        return 128 + self.signal if self.signal else status

    def _execute(self, words: list[str], settings: Settings) -> None:
        name, words = _take_command_name(words)
        if name is None:
            _print_commands(settings)
            return
        command = self.command = _make_command(name, settings)
        if not command.uses_project_settings:
            settings = Settings()
        settings.update(command.default_settings, "command")
        command.settings = settings
        usage = f"minicrawl {name} {command.syntax()}"
        self.usage = f"usage: {usage}"
        parser = _Parser(
            f"minicrawl {name}",
            usage.replace("%", "%%"),
            command.long_desc(),
            conflict_handler="resolve",
        )
        command.add_options(parser)
        # argparse would take the `-:json` of `-o -:json` for an option.
        opts, args = parser.parse_known_args(
            [f"stdout{word[1:]}" if word.startswith("-:") else word for word in words]
        )
        if command.requires_project and not inside_project():
            raise UsageError(
                f"`{name}` works only in a project, and there is no minicrawl.cfg here or above. "
                "Enter a project's folder, or make one with `minicrawl startproject NAME`.",
                print_help=False,
            )
        command.process_options(args, opts)
        if command.requires_crawler_process:
            from minicrawl.crawler import CrawlerProcess

            command.crawler_process = CrawlerProcess(settings)
        elif settings.getpriority("LOG_ENABLED") == SETTINGS_PRIORITIES["cmdline"]:
            # Only when asked: opening the project's LOG_FILE may empty it.
            configure_logging(settings)
        _run_command(command, args, opts)

    def _report(self, error: Exception) -> None:
        settings, message = self.command.settings, describe(Failure())
        if logging.root.isEnabledFor(logging.DEBUG):
            print(printable(traceback.format_exc()), file=sys.stderr)
        if self.command.crawler_process is not None and settings["LOG_FILE"]:
            logging.getLogger("minicrawl").error("%s", message)
        print(message, file=sys.stderr)
        if isinstance(error, UsageError) and error.print_help:
            print(self.usage, file=sys.stderr)

    def _die_of_signal(self) -> None:
        """End as the signal would have, so that a calling shell or supervisor can tell."""
        if self.signal is None or os.name != "posix":
            return
        flush_files()
        signal.signal(self.signal, signal.SIG_DFL)
        signal.raise_signal(self.signal)


def _take_command_name(words: list[str]) -> tuple[str | None, list[str]]:
    if words[:1] == ["help"]:
        words = [*words[1:2], "-h"]
    if not words or words[0] in ("-h", "--help"):
        return None, []
    for index, word in enumerate(words):
        if not word.startswith("-"):
            return word, words[:index] + words[index + 1 :]
    raise UsageError("Give a command.")


def _make_command(name: str, settings: Settings) -> ScrapyCommand:
    if command := find_command(name, settings):
        return command()
    hint = did_you_mean(name, set(command_names(settings)) - {name})
    raise UsageError(f"There is no command {name!r}.{hint}")


def _run_command(command: ScrapyCommand, args: list[str], opts: Namespace) -> None:
    if not getattr(opts, "profile", None):
        command.run(args, opts)
        return
    from cProfile import Profile

    Path(opts.profile).open("ab").close()  # A wrong path should fail before the work, not after.
    profile = Profile()
    try:
        profile.runcall(command.run, args, opts)
    finally:
        profile.dump_stats(opts.profile)


def _print_commands(settings: Settings) -> None:
    in_project = inside_project()
    where = f"project {settings['BOT_NAME']}" if in_project else "no project here"
    print(f"minicrawl {__version__}, {where}\n\nusage: minicrawl <command> [options]\n")
    for name in command_names(settings):
        try:
            if command := find_command(name, settings):
                note = " (in a project)" if command.requires_project and not in_project else ""
                print(f"  {name:<13} {command().short_desc()}{note}")
        except Exception as error:
            print(f"  {name:<13} Cannot be loaded: {type(error).__name__}: {error}")
    print("\n`minicrawl <command> -h` shows a command's options.")
