"""A real crawl's answers, kept in a file of JSON Lines and played back as a fake site.

The HTTP cache cannot serve for this. It keeps one answer for each request and no errors, so it
would replay neither a retry nor a login that redirects to the page before it.
"""

from __future__ import annotations

import json
import os
import time
from base64 import b64decode, b64encode
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from w3lib.encoding import html_to_unicode

from minicrawl import exceptions, signals
from minicrawl._async.disk import replace_file
from minicrawl._log import hide_passwords
from minicrawl._run import background
from minicrawl._run.embedding import Run, add_built_in
from minicrawl.fingerprints import fingerprint
from minicrawl.http import Headers, Request, Response
from minicrawl.spiders import Spider
from minicrawl.testing.crawls import Result, run_to_the_end, trial_settings
from minicrawl.testing.pages import Page

FORMAT, VERSION = "minicrawl-recording", 1
_NEXT_TO_THE_NETWORK = 1_000_000


def record(
    spider: type[Spider] | str,
    path: str | os.PathLike[str],
    /,
    settings: Mapping[str, Any] | None = None,
    **arguments: Any,
) -> Result:
    """Crawl the real site, and save its answers. A failed crawl leaves the old file alone."""
    lines: list[dict[str, Any]] = [{"format": FORMAT, "version": VERSION, "time": int(time.time())}]
    sent: list[Request] = []

    def note_response(request: Request, response: Response) -> None:
        sent.append(request.copy())
        lines.append({**_question(request), **_answer(response)})

    class ErrorRecorder:
        def process_exception(self, request: Request, exception: Exception) -> None:
            if isinstance(exception, exceptions.DownloadError):
                sent.append(request.copy())
                error = {"error": type(exception).__name__, "message": str(exception)}
                lines.append({**_question(request), **error})

    chosen = trial_settings(settings)
    add_built_in(chosen, "DOWNLOADER_MIDDLEWARES", ErrorRecorder, _NEXT_TO_THE_NETWORK)
    with background.borrowed(chosen):
        run = Run(spider, chosen)
        run.crawler.signals.connect(note_response, signals.response_downloaded)
        result = run_to_the_end(run, arguments)
    replace_file(Path(path), "".join(f"{json.dumps(line)}\n" for line in lines).encode())
    result.requests, result.seconds = sent, result.stats.get("elapsed_time_seconds", 0)
    return result


def replay(path: str | os.PathLike[str]) -> Recording:
    """A site for one ``run_spider``. A request that was not recorded fails the test."""
    return Recording(Path(path))


class Recording:
    """A request gets its answers in the order of the recording, and then the last one again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._answers: dict[str, list[Page | Exception]] = defaultdict(list)
        self._asked: Counter[str] = Counter()
        text = html_to_unicode("text/plain; charset=utf-8", path.read_bytes())[1]
        lines = [pair for pair in enumerate(text.split("\n"), 1) if pair[1].strip()]
        number, first = lines[0] if lines else (1, "")
        try:
            head = json.loads(first)
            if (head["format"], head["version"]) != (FORMAT, VERSION):
                raise ValueError(f"its version is {head['version']}")
            self.recorded_at = float(head["time"])
            for number, line in lines[1:]:  # noqa: B007 (the message below names it)
                entry = json.loads(line)
                self._answers[entry["fingerprint"]].append(_page(entry))
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise ValueError(
                f"Line {number} of {path} is not part of a recording of version {VERSION} "
                f"({type(error).__name__}: {error}). Record it again."
            ) from None

    def __call__(self, request: Request) -> Page | Exception:
        key = fingerprint(request).hex()
        if not (answers := self._answers.get(key)):
            raise LookupError(
                f"{self._path} has no answer to {hide_passwords(repr(request))}. "
                "If the spider is right to ask for it, record again."
            )
        self._asked[key] += 1
        return answers[min(self._asked[key], len(answers)) - 1]


def _question(request: Request) -> dict[str, Any]:
    """Not the headers or the body, which may hold passwords."""
    url = hide_passwords(request.url)
    return {"method": request.method, "url": url, "fingerprint": fingerprint(request).hex()}


def _answer(response: Response) -> dict[str, Any]:
    try:
        body = {"text": response.body.decode()}
    except UnicodeDecodeError:
        body = {"base64": b64encode(response.body).decode()}
    headers = [[part.decode("latin-1") for part in pair] for pair in response.headers.to_pairs()]
    return {"status": response.status, "headers": headers, **body}


def _page(entry: dict[str, Any]) -> Page | Exception:
    if "error" in entry:
        known = {name: getattr(exceptions, name) for name in exceptions.__all__}
        error: Exception = known.get(entry["error"], exceptions.DownloadError)(entry["message"])
        return error
    body = entry["text"].encode() if "text" in entry else b64decode(entry["base64"], validate=True)
    pairs = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in entry["headers"]]
    return Page(body, int(entry["status"]), Headers.from_pairs(pairs))
