"""The file that remembers how many items the last good run gave."""

from __future__ import annotations

import json
import logging
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from minicrawl._async.blocking import LOCAL, in_thread
from minicrawl._async.disk import replace_file
from minicrawl.exceptions import ConfigurationError
from minicrawl.settings._project import data_path

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.extensions.checks")

FORMAT_VERSION = 1


class LastGoodRun:
    def __init__(self, crawler: ICrawler) -> None:
        self._failures = crawler.failures
        self.path = Path(crawler.settings["LAST_GOOD_RUN_FILE"] or _default_path(crawler))
        self.items = self._read()

    def _read(self) -> int | None:
        try:
            data = self.path.read_bytes()
            if not data:  # A file must exist to be mounted into a container.
                raise FileNotFoundError
            content = json.loads(data)
            if content["version"] > FORMAT_VERSION:
                raise ValueError(f"it has format {content['version']}, so upgrade minicrawl")
            return int(content["items"])
        except FileNotFoundError:
            logger.info("There is no %s yet, so EXPECT_MAX_SHRINK begins with this run", self.path)
            return None
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise ConfigurationError(
                f"Cannot read the last good run from {self.path}: {type(error).__name__}: {error}. "
                "Delete that file to begin anew, or set LAST_GOOD_RUN_FILE."
            ) from None

    def replace(self, items: int) -> Deferred[None]:
        content = {"version": FORMAT_VERSION, "items": items, "time": datetime.now(UTC).isoformat()}
        written = in_thread(LOCAL, replace_file, self.path, json.dumps(content).encode())
        return written.addErrback(self._cannot_write)

    def _cannot_write(self, failure: Failure) -> None:
        self._failures.record("export", failure, where=f"the file {self.path}")


def _default_path(crawler: ICrawler) -> str:
    """A spider with other arguments, a list or an archive is another crawl, of another size."""
    name = quote(crawler.spider.name, safe="")
    plain = {k: str(v) for k, v in crawler.arguments.items() if isinstance(v, str | int | float)}
    if list_name := crawler.settings["URLS_FILE"]:
        plain["--urls"] = str(list_name)
    if crawler.settings["REPLAY_FILES"]:
        plain["--replay"] = ""
    if plain:
        name += "-" + sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:12]
    return data_path(f"last-good/{name}.json")
