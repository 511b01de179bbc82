"""A crawl's requests and responses as a WARC file, and a crawl that is answered from such files.

``warc`` is the file's format, and ``messages`` the HTTP inside it. ``capture`` hands each exchange
to ``output``, which has the file. ``replay`` answers from an ``index``. Both sides see a request
as ``redaction`` leaves it, so one whose password was left out is still found.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from minicrawl.exceptions import ConfigurationError
from minicrawl.settings import SETTINGS_PRIORITIES

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

CHECKPOINT = "archive"

_NEXT_TO_THE_NETWORK = 2_000_000
_WRITING = {
    "minicrawl._archive.capture.StandInCapture": 605,  # before redirects and decompression
    "minicrawl._archive.capture.Capture": _NEXT_TO_THE_NETWORK,
}
_REPLAYING = {"minicrawl._archive.replay.Replay": _NEXT_TO_THE_NETWORK + 1}
# The cache would give pages of another day, and the others would wait for a server to recover.
_OFF_IN_A_REPLAY: dict[str, Any] = {
    "HTTPCACHE_ENABLED": False,
    "OUTAGE_WAIT": 0,
    "PROXY_LIST": [],
    "PROXY_LIST_FILE": None,
}


def replayed_paths(settings: Any) -> list[Path]:
    given = settings["REPLAY_FILES"]
    names = [given] if isinstance(given, Path) else settings.getlist("REPLAY_FILES")
    return [Path(name).expanduser() for name in names]


def attach_archives(crawler: ICrawler) -> None:
    """To be called before the settings are frozen."""
    settings = crawler.settings
    middlewares: dict[str, int] = {}
    if settings["ARCHIVE_FILE"]:
        middlewares |= _WRITING
    else:
        crawler.checkpoints.built_in[CHECKPOINT] = _NoArchive()
    if settings["REPLAY_FILES"]:
        middlewares |= _REPLAYING
        crawler.checkpoints.inputs["--replay"] = ascii(list(map(str, replayed_paths(settings))))
        for name, value in _OFF_IN_A_REPLAY.items():
            priority = max(SETTINGS_PRIORITIES["cmdline"], settings.getpriority(name) or 0)
            settings.set(name, value, priority)
    if middlewares:
        _check_downloader(settings["DOWNLOADER"])
        name = "DOWNLOADER_MIDDLEWARES_BASE"
        settings.set(name, settings.getdict(name) | middlewares, settings.getpriority(name) or 0)


def _check_downloader(given: Any) -> None:
    from minicrawl._components.loading import load_component
    from minicrawl.core.downloader import Downloader

    downloader = load_component(given, "DOWNLOADER")
    if not (isinstance(downloader, type) and issubclass(downloader, Downloader)):
        raise ConfigurationError(
            "--archive and --replay work among the downloader middlewares. Unset DOWNLOADER, or "
            "make it a subclass of minicrawl.core.downloader.Downloader."
        )


class _NoArchive:
    """A job that went on without its archive would leave one that looks whole, and is not."""

    def restore_checkpoint(self, state: dict[str, Any] | None) -> None:
        if state:
            raise ConfigurationError(
                f"The job writes the archive {state['name']}, and this run names none. "
                f"Add --archive {state['name']}, or use another JOBDIR."
            )

    def checkpoint(self) -> dict[str, Any]:
        return {}

    def checkpoint_committed(self) -> None:
        """Nothing waits for that."""
