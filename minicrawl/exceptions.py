"""The exceptions that user code raises to steer a crawl, and those it may have to handle."""

from __future__ import annotations

from typing import Any

from twisted.internet import defer, error

__all__ = [
    "CannotResolveHostError",
    "CertificateError",
    "CloseSpider",
    "ConfigurationError",
    "ContractFail",
    "DontCloseSpider",
    "DownloadCancelledError",
    "DownloadConnectionRefusedError",
    "DownloadError",
    "DownloadFailedError",
    "DownloadTimeoutError",
    "DropItem",
    "IgnoreRequest",
    "InvalidOutput",
    "InvalidRequestError",
    "NotArchivedError",
    "NotConfigured",
    "NotSupported",
    "RenderError",
    "RescheduleLimitError",
    "ResponseDataLossError",
    "ScrapyDeprecationWarning",
    "StopDownload",
    "TunnelError",
    "UnsupportedURLSchemeError",
    "UsageError",
]


class NotConfigured(Exception):
    """Raised while a component is built, to leave it out of the crawl."""


class IgnoreRequest(Exception):
    """Give up on a request. Its errback hears of it; nothing is logged."""


class DropItem(Exception):
    """Raised by a pipeline to discard an item."""

    def __init__(self, message: object = "", log_level: str | None = None) -> None:
        super().__init__(message)
        self.log_level = log_level


class CloseSpider(Exception):
    """Raised by a callback to end the crawl once the work in hand is finished.

    With ``failed``, the run is a bad one, as if it had broken a check.
    """

    failed = False

    def __init__(self, reason: str = "cancelled", failed: bool = False) -> None:
        super().__init__(reason)
        self.reason = reason
        self.failed = failed


class DontCloseSpider(Exception):
    """Raised by a ``spider_idle`` receiver to keep the crawl open."""


class StopDownload(Exception):
    """Raised by a ``headers_received`` or ``bytes_received`` receiver to keep what has arrived.

    The partial response goes to the errback, or with ``fail=False`` to the callback.
    """

    def __init__(self, *, fail: bool = True) -> None:
        super().__init__()
        self.fail = fail
        self.response: Any = None


class NotSupported(Exception):
    """The operation makes no sense for this object, such as ``css()`` on an image."""


class UsageError(Exception):
    """A command was called wrongly. The message says how to call it."""

    def __init__(self, *args: object, print_help: bool = True) -> None:
        super().__init__(*args)
        self.print_help = print_help


class ConfigurationError(ValueError):
    """The settings, or a component that they name, cannot be used. The message gives the fix."""


class ScrapyDeprecationWarning(Warning):
    """The category in which plug-ins warn of their own old names."""


class ContractFail(AssertionError):
    """Raised by a spider contract that does not hold."""


class JobFinished(Exception):
    """The job has no work left, so the crawl does not start."""


class InvalidOutput(TypeError):
    """A hook or a callback returned something that its contract does not allow."""


class RescheduleLimitError(Exception):
    """Middlewares handed one request back more than ``RESCHEDULE_MAX_TIMES`` times."""


class DownloadError(Exception):
    """The base of everything that the network or a server can do to a request.

    Subclasses also derive from the matching Twisted error, which older errbacks check for.
    """

    def __init__(self, message: str = "") -> None:
        super().__init__()
        self.args = (message,)

    def __str__(self) -> str:
        return str(self.args[0])


class CannotResolveHostError(DownloadError, error.DNSLookupError):
    """The host name has no address."""


class DownloadConnectionRefusedError(DownloadError, error.ConnectionRefusedError):
    """Nothing listens on the port."""


class DownloadTimeoutError(DownloadError, error.TimeoutError):
    """The whole reply did not arrive in time."""


class DownloadCancelledError(DownloadError, defer.CancelledError):
    """The download was given up on our side, for example at a size limit."""


class DownloadFailedError(DownloadError):
    """The connection broke, or what came back was not HTTP."""


class TunnelError(DownloadFailedError):
    """A proxy did not open a way to the host. ``status`` is its answer, if it gave one."""

    def __init__(self, message: str = "", status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class NotArchivedError(DownloadError):
    """The archive that is being replayed has no answer to the request."""


class RenderError(DownloadError):
    """The browser could not do what ``meta["render"]`` asked for."""


class CertificateError(DownloadError):
    """The server's certificate is not trusted, or is for another name."""


class InvalidRequestError(DownloadError, ValueError):
    """The request cannot be sent as it stands, for example with a line break in a header."""


class ResponseDataLossError(DownloadError):
    """The connection ended before the body did."""


class UnsupportedURLSchemeError(DownloadError, NotSupported):
    """No download handler takes the URL's scheme."""
