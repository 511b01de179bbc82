"""Takes a project through the doctor's steps, a spider at a time."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import Any

from minicrawl._doctor.findings import Findings, Kind
from minicrawl._doctor.guard import Guard
from minicrawl._doctor.judge import Judge
from minicrawl._doctor.places import is_installed
from minicrawl._doctor.rehearsal import Rehearsal
from minicrawl._doctor.settings import CHAINS, check_settings
from minicrawl._doctor.sources import Sources, named_in
from minicrawl.settings import BaseSettings
from minicrawl.spiderloader import DefaultSpider


class Examination:
    """``describe`` words an exception."""

    def __init__(
        self, settings: BaseSettings, findings: Findings, guard: Guard, describe: Callable[..., str]
    ) -> None:
        self._settings = settings
        self._findings = findings
        self._guard = guard
        self._describe = describe
        self._sources = Sources(findings)
        self._last: Rehearsal | None = None

    def examine_spider(self, spidercls: Any, arguments: dict[str, str]) -> None:
        rehearsal = Rehearsal(spidercls, self._findings, self._guard, self._describe)
        rehearsal.run(self._settings, arguments)
        check_settings(rehearsal)
        roots = [*rehearsal.classes, *_named_by(rehearsal.crawler.settings)]
        for kind, text in Judge(rehearsal, self._sources.reached_from(roots)).findings():
            if not text.startswith(tuple(rehearsal.failed_at)):
                rehearsal.report(kind, text)
        self._last = rehearsal

    def examine_the_rest(self, commands: list[Any]) -> None:
        """The project's commands, and its code that no spider was seen to reach."""
        if self._last is None:
            self.examine_spider(DefaultSpider, {})
        assert self._last is not None
        own = [each for each in commands if each and not is_installed(inspect.getfile(each))]
        for kind, text in Judge(self._last, self._sources.reached_from(own)).findings():
            self._findings.add(kind, text)
        for kind, text in Judge(self._last, self._sources.unreached()).findings():
            if kind is Kind.FAILS:
                self._findings.add(Kind.UNCHECKED, f"{text} No spider was seen to run that code.")


def _named_by(settings: BaseSettings) -> Iterator[Any]:
    """Not the chains, since only building a component tells whether it is on."""
    for name, attribute in settings.attributes.items():
        if attribute.priority and name not in CHAINS:
            yield from named_in(attribute.value)
