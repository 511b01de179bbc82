"""Serves a crawl's figures to Prometheus, at METRICS_ADDRESS.

``collector`` says what the figures are, ``address`` reads the setting, and ``server`` listens.
"""

from __future__ import annotations

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from minicrawl.exceptions import ConfigurationError, NotConfigured

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["Metrics"]


class Metrics:
    """Only a switch, so that a crawl without metrics imports none of the rest."""

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Any:
        given = crawler.settings["METRICS_ADDRESS"]
        if given is None or given is False or given == "":
            raise NotConfigured
        if find_spec("prometheus_client") is None:
            raise ConfigurationError(
                "Metrics need prometheus_client. Install it: pip install 'minicrawl[metrics]'"
            )
        from minicrawl.extensions.metrics.address import free_address
        from minicrawl.extensions.metrics.server import MetricsServer

        return MetricsServer(crawler, free_address(str(given)))
