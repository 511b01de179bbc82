"""The contracts of the five components. Each is verified when a crawl starts.

A class needs no ``@implementer``: having the methods is enough. Where a method may take
the spider, it gets it if it has a parameter for it.
"""

# mypy: disable-error-code="no-untyped-def, empty-body"
from __future__ import annotations

from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from zope.interface import Attribute, Interface
from zope.interface.exceptions import Invalid
from zope.interface.interface import InterfaceClass
from zope.interface.verify import verifyObject

from minicrawl._components.loading import qualified_name
from minicrawl.exceptions import ConfigurationError

if TYPE_CHECKING:
    from twisted.internet.defer import Deferred
    from twisted.internet.interfaces import IReactorTime

    from minicrawl._log.failures import Failures
    from minicrawl.settings import BaseSettings
    from minicrawl.signalmanager import SignalManager

T = TypeVar("T")

__all__ = ["IDownloader", "IEngine", "ILendingScheduler", "IPipeline", "IScheduler", "ISpider"]


class ICrawler(Protocol):
    """A crawler as its components see it. What a setting can replace has no type of ours."""

    settings: BaseSettings
    signals: SignalManager
    failures: Failures
    spidercls: Any
    spider: Any
    engine: Any
    extensions: Any
    addons: Any
    crawling: bool
    is_worker: bool
    arguments: dict[str, Any]  # those that the spider was made with
    # The seams. Their classes are in the core, which is built on this module.
    ledger: Any
    shared: Any
    checkpoints: Any
    figures: Any
    listener: Any
    start_from: Any  # what a command has called in place of the spider's start

    @property
    def clock(self) -> IReactorTime: ...
    @property
    def stats(self) -> Any: ...
    @property
    def slots(self) -> Any: ...
    @property
    def request_fingerprinter(self) -> Any: ...
    @property
    def logformatter(self) -> Any: ...
    @property
    def failed(self) -> bool: ...

    def stop(self) -> Deferred[None]: ...
    def get_addon(self, cls: type[T]) -> T | None: ...
    def get_extension(self, cls: type[T]) -> T | None: ...
    def get_downloader_middleware(self, cls: type[T]) -> T | None: ...
    def get_spider_middleware(self, cls: type[T]) -> T | None: ...
    def get_item_pipeline(self, cls: type[T]) -> T | None: ...


class IEngine(Interface):
    """Moves requests, responses and items between the other four."""

    def open_spider():
        """Get every component ready. Returns a Deferred."""

    def start():
        """Crawl. Returns a Deferred that fires when the crawl has ended."""

    def crawl(request):
        """Schedule a request; its response goes to its callback."""

    def download(request):
        """Fetch a request now, past the scheduler. Returns a Deferred of the response."""

    def pause():
        """Send no more requests until ``unpause``."""

    def unpause():
        """Carry on."""

    def close_spider(spider=None, reason="cancelled"):
        """Finish the work in hand and end the crawl. Returns a Deferred."""


class IScheduler(Interface):
    """Keeps the requests that wait. It may also have ``open(spider)`` and ``close(reason)``."""

    def enqueue_request(request):
        """Keep a request. Returns False for one that is refused, such as a duplicate."""

    def next_request():
        """A request to send now, or None."""

    def has_pending_requests():
        """Whether any request waits, even one that cannot be sent yet."""


class ILendingScheduler(IScheduler):
    """A scheduler that lends its requests, and hears when each is done."""

    def request_done(request, failure):
        """All output of a lent request has been taken. ``failure`` is None if all went well."""


class IDownloader(Interface):
    """Turns a request into a response."""

    def fetch(request):
        """Returns a Deferred of a response, or of a request to schedule in this one's place."""

    def needs_backout():
        """Whether the engine should hold further requests back."""

    def close():
        """Let go of all connections. May return a Deferred."""


class ISpider(Interface):
    """Says what to fetch, and what to take from each response."""

    name = Attribute("What the spider is called on the command line.")

    def start_requests():
        """The first requests, unless the spider has its own ``async def start``."""


class IPipeline(Interface):
    """Works on each item. It may also have ``open_spider`` and ``close_spider``."""

    def process_item(item):
        """Return the item, or something to await for it, or raise DropItem."""


def verify(interface: InterfaceClass, component: object, *may_take_spider: str) -> None:
    """Check a component. The parameters of the named methods are checked where they are bound."""
    members = {name: getattr(component, name) for name in interface if hasattr(component, name)}
    members |= {name: partial(members[name]) for name in may_take_spider if name in members}
    try:
        verifyObject(interface, SimpleNamespace(**members), tentative=True)
    except Invalid as error:
        faults = " ".join(str(error).rpartition(f"{interface.__name__}:")[2].split())
        raise ConfigurationError(
            f"{qualified_name(type(component))} does not meet {interface.__name__}: {faults} "
            f"See minicrawl.interfaces.{interface.__name__} for what it needs."
        ) from None
