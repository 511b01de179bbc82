"""Requests, items and other values of the user's, packed to cross to another process."""

from __future__ import annotations

import copyreg
import io
import logging
import pickle
from collections.abc import Callable, Iterable
from operator import attrgetter
from types import MethodType
from typing import Any, NoReturn
from weakref import WeakValueDictionary

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from minicrawl.http import Headers, Request
from minicrawl.http.rawheaders import lists_of
from minicrawl.http.request import _method_name

logger = logging.getLogger("minicrawl.workers")

_REQUEST_FIELDS = tuple(name for name in Request.__slots__ if not name.startswith("__"))
_read_fields = attrgetter(*_REQUEST_FIELDS)

# By a number that the parent and its workers agree on. Each process has a spider of its own.
_spiders: WeakValueDictionary[int, Any] = WeakValueDictionary()

unpack: Callable[[bytes], Any] = pickle.loads


class Serializer:
    def __init__(self, crawler: Any, crawl_number: int) -> None:
        self._spider = _spiders[crawl_number] = crawler.spider
        self._crawl_number = crawl_number
        self._local_classes: set[type] = set()
        self._buffer = io.BytesIO()
        self._pickler = pickle.Pickler(self._buffer, pickle.HIGHEST_PROTOCOL)
        self._pickler.dispatch_table = {
            **copyreg.dispatch_table,
            Request: lambda request: (
                _make_request,
                (_read_fields(request),),
                vars(request) or None,
            ),
            Headers: lambda headers: (
                _make_headers,
                (list(lists_of(headers)),),
                vars(headers) or None,
            ),
            # Twisted 24.3 would pickle it as any exception, with its traceback, and fail.
            Failure: lambda failure: (Failure.__new__, (Failure,), failure.__getstate__()),
            MethodType: self._reduce_method,
            type(self._spider): lambda spider: (_find_spider, (crawl_number,)),
            type(crawler): _refuse,
            Deferred: _refuse,
        }

    def refuse(self, components: Iterable[object]) -> None:
        """A copy of these would be cut off from what it stands for."""
        table = dict(self._pickler.dispatch_table)
        self._pickler.dispatch_table = table | {type(each): _refuse for each in components}

    def pack(self, value: Any) -> bytes | None:
        """None for what cannot cross, such as a lambda, a selector or a browser's page."""
        try:
            self._pickler.dump(value)
            return self._buffer.getvalue()
        except Exception:
            return None
        finally:
            self._pickler.clear_memo()
            self._buffer.seek(0)
            self._buffer.truncate()

    def pack_item(self, item: Any) -> tuple[bytes, list[str]]:
        """The item, as a dict if its class cannot cross, and the fields that had to be left out."""
        packed = self.pack(item)
        if packed is not None:
            return packed, []
        from itemadapter import ItemAdapter

        cls = type(item)
        if cls not in self._local_classes and self.pack(cls) is None:
            self._local_classes.add(cls)
            logger.warning(
                "The class %s cannot leave its worker, so the parent's pipelines get its items as "
                "dicts. Define it at the top level of a module.",
                cls.__name__,
            )
        fields = ItemAdapter(item).asdict()
        left_out = [name for name, value in fields.items() if self.pack(value) is None]
        rest = {name: value for name, value in fields.items() if name not in left_out}
        return self.pack(rest) or pickle.dumps({}), list(map(str, left_out))

    def pack_stand_in(self, request: Request) -> bytes:
        """As much as can cross of a request that cannot."""
        meta = {key: value for key, value in request.meta.items() if self.pack((key, value))}
        kept = ("method", "headers", "body", "encoding", "priority", "dont_filter")
        fields = {name: getattr(request, name) for name in kept}
        return self.pack(Request(request.url, meta=meta, **fields)) or b""

    def _reduce_method(self, method: MethodType) -> Any:
        if isinstance(method.__self__, type):
            return method.__reduce__()
        if method.__self__ is not self._spider:
            _refuse(method)
        return _find_spider, (self._crawl_number, _method_name(self._spider, method))


def _make_request(values: tuple[Any, ...]) -> Request:
    request = Request.__new__(Request)
    for name, value in zip(_REQUEST_FIELDS, values, strict=True):
        setattr(request, name, value)
    return request


def _make_headers(lists: list[tuple[bytes, list[bytes]]]) -> Headers:
    headers = Headers()
    dict.update(headers, lists)
    return headers


def _find_spider(crawl_number: int, method: str | None = None) -> Any:
    spider = _spiders[crawl_number]
    return spider if method is None else getattr(spider, method)


def _refuse(value: object) -> NoReturn:
    raise pickle.PicklingError(f"{value!r} belongs to its process")
