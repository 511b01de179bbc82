"""For ``--rejects``: the items that did not get through, as values that any process takes.

A reject is an output of its lease, with a mark of its own. So it is kept once, however often a
killed job or a dead worker has the page run again.
"""

from __future__ import annotations

import json
import reprlib
import traceback
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from minicrawl._log import hide_passwords
from minicrawl.core import events
from minicrawl.core.checkpoint import hold_back
from minicrawl.exceptions import DropItem
from minicrawl.exporters._lines import EncodedItem
from minicrawl.exporters.values import ScrapyJSONEncoder, as_mapping
from minicrawl.http import Response

if TYPE_CHECKING:
    from minicrawl.core.lease import Lease
    from minicrawl.interfaces import ICrawler

Reject = dict[str, Any]

# The parameters by which pydantic's constructors take the data.
_MODEL_INPUTS = {"__init__": "data", "model_validate": "obj", "model_validate_json": "json_data"}


class _AnyEncoder(ScrapyJSONEncoder):
    def default(self, o: Any) -> Any:
        try:
            return repr(o) if isinstance(o, Iterator) else super().default(o)
        except TypeError:
            return repr(o)


_encode = _AnyEncoder(allow_nan=False).encode


class RejectFlow:
    def __init__(self, crawler: ICrawler) -> None:
        self._crawler = crawler

    def item_stopped(self, lease: Lease, number: int, item: Any, error: Any) -> None:
        """In a pipeline."""
        kind = "invalid" if _is_invalid(error) else "failed"
        kind = "dropped" if isinstance(error, DropItem) else kind
        self._reject(lease, f"{kind} item {number}", kind, item, error)

    def item_damaged(self, lease: Lease, number: int, item: Any, error: BaseException) -> None:
        """On its way from a worker."""
        self._reject(lease, f"damaged item {number}", "unwritable", item, error)

    def item_not_kept(self, lease: Lease, item: Any, error: BaseException) -> None:
        """By a job in Redis. The item's own mark covers it."""
        now = self._crawler.clock.seconds()
        reject = describe_reject("unwritable", item, error, lease.url, now, "JOB_KEEP_ITEMS")
        hold_back(self.keep, reject)

    def not_an_item(self, lease: Lease, output: Any, error: BaseException) -> None:
        lease.invalid_outputs += 1
        self._reject(lease, f"invalid output {lease.invalid_outputs}", "invalid", output, error)

    def callback_raised(self, lease: Lease, error: Any) -> None:
        if _is_invalid(error):
            self.not_an_item(lease, _refused_input(error), error)

    def keep(self, reject: Reject) -> None:
        self._crawler.signals.send_catch_log(events.item_rejected, reject=reject)

    def _reject(self, lease: Lease, mark: str, kind: str, item: Any, error: BaseException) -> None:
        url = lease.result.url if isinstance(lease.result, Response) else lease.url
        reject = describe_reject(kind, item, error, url, self._crawler.clock.seconds())
        lease.ledger.rejected(lease, mark.encode(), reject, self.keep)


def describe_reject(
    kind: str, item: Any, error: BaseException, url: str | None, now: float, feed: str | None = None
) -> Reject:
    reason = str(error) if isinstance(error, DropItem) else f"{type(error).__name__}: {error}"
    return {
        "kind": kind,
        "reason": hide_passwords(reason or type(error).__name__),
        "url": url and hide_passwords(url),
        "feed": feed,
        "time": datetime.fromtimestamp(now, UTC).isoformat(timespec="seconds"),
        "item": json.loads(item) if type(item) is EncodedItem else _storable(item),
    }


def _is_invalid(error: BaseException | None) -> bool:
    """pydantic, jsonschema and marshmallow all call it that."""
    return any(cls.__name__ == "ValidationError" for cls in type(error).__mro__)


def _refused_input(error: Any) -> Any:
    """What a callback tried to make a pydantic model of. An error names only the faulty fields."""
    if type(error).__module__.partition(".")[0] != "pydantic_core":
        return None
    for frame, _ in traceback.walk_tb(error.__traceback__):
        parameter = _MODEL_INPUTS.get(frame.f_code.co_name)
        if frame.f_globals.get("__name__") == "pydantic.main" and parameter in frame.f_locals:
            return frame.f_locals[parameter]
    return {".".join(map(str, each["loc"])): each["input"] for each in error.errors()}


def _storable(item: Any) -> Any:
    """One field that cannot be written must not cost the others."""
    try:
        return json.loads(_encode(item))
    except Exception:
        fields = as_mapping(item)
    if fields is None:
        return _described(item)
    return {str(name): _storable_field(value) for name, value in fields.items()}


def _storable_field(value: Any) -> Any:
    try:
        return json.loads(_encode(value))
    except Exception:
        return _described(value)


def _described(value: Any) -> str:
    try:
        return reprlib.repr(value)
    except Exception:
        return f"<{type(value).__name__}>"
