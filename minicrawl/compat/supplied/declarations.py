"""Types that code declares or raises, and that need no behaviour."""

from typing import Any, NotRequired, Protocol, TypedDict

from zope.interface import Interface

from minicrawl.exceptions import DropItem


class ISpiderLoader(Interface):
    """Older spider loaders declare it. Nothing checks it."""


class DownloadHandlerProtocol(Protocol):
    lazy: bool

    async def download_request(self, request: Any, spider: Any = None) -> Any: ...
    async def close(self) -> None: ...


class ItemProcessorProtocol(Protocol):
    async def open_spider_async(self) -> None: ...
    async def process_item_async(self, item: Any) -> Any: ...
    async def close_spider_async(self) -> None: ...


class VerboseCookie(TypedDict):
    name: str | bytes
    value: str | bytes | bool | float | int
    domain: NotRequired[str | bytes]
    path: NotRequired[str | bytes]
    secure: NotRequired[bool]


class NoimagesDrop(DropItem):
    """For a pipeline that drops items without images."""


class PortWarning(Warning):
    """Projects filter it out. It is never given, since allowed_domains may hold ports."""


class URLWarning(Warning):
    """The same, for URLs in allowed_domains."""
