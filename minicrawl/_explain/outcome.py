"""What came of a crawl, as one JSON object: for ``--summary``, and for ``NOTIFY_URL``."""

from __future__ import annotations

import json
import logging
import time
from base64 import b64encode
from datetime import UTC, datetime
from html import escape
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import unquote, urlsplit
from urllib.request import HTTPRedirectHandler, HTTPSHandler, Request, build_opener

from minicrawl._async.blocking import LOCAL, REMOTE, in_thread
from minicrawl._async.coroutines import returns_deferred
from minicrawl._async.disk import replace_file
from minicrawl._explain.secrets import Masker
from minicrawl._log import counted, printable
from minicrawl._transport.authorities import client_context
from minicrawl.core.figures import FAILED, FAILURES, GONE, MISLED, MISLED_DUPLICATE, OK, RAISED
from minicrawl.exceptions import ConfigurationError
from minicrawl.extensions.checks._rules import check_where_to_tell
from minicrawl.extensions.feedexport import FeedExporter
from minicrawl.extensions.summary import changes_of, spell_changes

logger = logging.getLogger("minicrawl.extensions.summary")

FORMAT_VERSION = 1
TIMEOUT_SECONDS = 10
PAUSES = (1, 2)  # before the second and the third attempt
MAX_LINES = 10


@returns_deferred
async def tell_outcome(crawler: Any, trouble: Exception | None) -> None:
    """``trouble`` is what kept the crawl from starting. Nothing here changes the exit status."""
    settings = crawler.settings
    try:
        check_where_to_tell(settings)
    except ConfigurationError:
        return  # The crawl was refused for it.
    outcome = Masker(crawler).mask(_outcome(crawler, trouble))
    outcome["text"] = _text(outcome)
    data = json.dumps(outcome, indent=1).encode() + b"\n"
    if settings["SUMMARY_FILE"]:
        path = Path(str(settings["SUMMARY_FILE"]).replace("%(name)s", _name_of(crawler)))
        try:
            await in_thread(LOCAL, _write, path.expanduser(), data)
        except OSError as error:
            logger.error("Cannot write the summary to %s: %s", path, error)
    if settings["NOTIFY_URL"]:
        url = str(settings["NOTIFY_URL"])
        try:
            await in_thread(REMOTE, _post, url, data, settings["DOWNLOAD_CA_FILE"])
        except Exception as error:  # Only its host is named: a webhook's path is its password.
            cause = error if isinstance(error, OSError) else type(error).__name__
            logger.error("Cannot notify NOTIFY_URL, at %s: %s", urlsplit(url).hostname, cause)


def _name_of(crawler: Any) -> str:
    return str(getattr(crawler.spider or crawler.spidercls, "name", crawler.spidercls.__name__))


def _outcome(crawler: Any, trouble: Exception | None) -> dict[str, Any]:
    failures = crawler.failures
    figures = crawler.figures
    status = 2 if isinstance(trouble, ConfigurationError) else failures.exit_status
    now = datetime.now(UTC)
    counts = figures.totals()
    items = counts["items"]
    misled = counts[MISLED] + counts[MISLED_DUPLICATE]
    fields = {n.removeprefix("filled ") for n in counts if n.startswith("filled ")}
    fields |= {*figures.never_filled, *figures.paths}
    feeds = crawler.extensions and crawler.get_extension(FeedExporter)
    causes = sorted(failures.causes.values(), key=lambda cause: -cause.count)
    return {
        "version": FORMAT_VERSION,
        "spider": _name_of(crawler),
        "exit_status": 128 + crawler.interrupted_by if crawler.interrupted_by else status,
        "reason": failures.close_reason or "already_finished",
        "error": trouble and f"{type(trouble).__name__}: {trouble}",
        "start_time": crawler.began_at.isoformat(timespec="milliseconds"),
        "finish_time": now.isoformat(timespec="milliseconds"),
        "elapsed_seconds": round((now - crawler.began_at).total_seconds(), 3),
        "counts": {
            "items": items,
            "requests": sum(counts[each] for each in (OK, MISLED_DUPLICATE, *FAILURES)),
            "succeeded": counts[OK] - counts[MISLED],
            "failed": counts[FAILED] + misled,
            "gone": counts[GONE],
            "raised": counts[RAISED],
        },
        "failures": [
            {"kind": cause.kind, "cause": cause.text, "count": cause.count, "sample": cause.example}
            for cause in causes
        ],
        "warnings": failures.warnings,
        "fields": {name: counts[f"filled {name}"] / (items or 1) for name in sorted(fields)},
        "checks": failures.checks,
        "changes": None if trouble else changes_of(crawler),
        "feeds": [
            {"location": place, "items": count}
            for place, count in (feeds.destinations() if feeds and not trouble else ())
        ],
    }


def _text(outcome: dict[str, Any]) -> str:
    status = outcome["exit_status"]
    counts = outcome["counts"]
    verdict = {0: "ended well", 2: "could not start", 3: "broke a check"}.get(status, "failed")
    lines = [
        f"{outcome['spider']} {'was interrupted' if status > 128 else verdict} "
        f"({outcome['reason']}, exit status {status}): {counted(counts['items'], 'item')} from "
        f"{counted(counts['requests'], 'request')} in {outcome['elapsed_seconds']:.0f} s"
    ]
    if outcome["changes"]:
        lines.append(f"Since the last good run: {spell_changes(outcome['changes'])}")
    lines += filter(None, [outcome["error"]])
    for each in sorted(outcome["failures"], key=lambda each: each["kind"] not in ("run", "check")):
        if each["kind"] != "drop":
            times = f"{each['count']:,} x " * (each["count"] > 1)
            sample = f", such as {each['sample']}" if each["sample"] else ""
            lines.append(times + each["cause"] + sample)
    text = printable("\n".join((lines + outcome["warnings"])[:MAX_LINES]))
    # A page's text must not become a chat's link, or call everybody in the room.
    return escape(text, quote=False).replace("@", "@\N{ZERO WIDTH SPACE}")


def _write(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file():  # Such as /dev/stdout, which cannot be replaced.
        path.write_bytes(data)
    else:
        replace_file(path.resolve(), data)


class _NoRedirects(HTTPRedirectHandler):
    """It would be followed with a GET, which tells nobody anything."""

    def redirect_request(self, *arguments: Any) -> None:
        return None


def _post(url: str, data: bytes, ca_file: str | None) -> None:
    parts = urlsplit(url)
    headers = {"Content-Type": "application/json", "User-Agent": "minicrawl"}
    login, _, host = parts.netloc.rpartition("@")
    if login:
        headers["Authorization"] = f"Basic {b64encode(unquote(login).encode()).decode()}"
    request = Request(parts._replace(netloc=host).geturl(), data, headers)
    secure = HTTPSHandler(context=client_context(verify=True, ca_file=ca_file))
    opener = build_opener(_NoRedirects, secure)
    for pause in (*PAUSES, None):
        try:
            opener.open(request, timeout=TIMEOUT_SECONDS).close()
            return
        except OSError as error:
            is_final = isinstance(error, HTTPError) and error.code < 500 and error.code != 429
            if is_final or pause is None:
                raise
            time.sleep(pause)
