"""The site behind a real nginx, which tells it the protocol and ends its connections early."""

from contextlib import contextmanager

from tests.conformance.pages import items
from tests.conformance.row import PageSpider, Row
from tests.support.nginx import nginx


@contextmanager
def behind_nginx(site, folder):
    forward = f"proxy_pass {site.origin}; proxy_set_header X-Tag $server_protocol;"
    with nginx(f"keepalive_requests 2; location / {{ {forward} }}") as server:
        (folder / "ca.pem").write_bytes(server.ca_file.read_bytes())
        yield server


def item_of(spider, response):
    return {**PageSpider.item_of(spider, response), "protocol": response.protocol}


ROWS = [
    Row(
        "http2",
        {"DOWNLOAD_HTTP2": True, "DOWNLOAD_CA_FILE": "ca.pem", "RETRY_ENABLED": False},
        [{**item, "protocol": "h2"} for item in items("HTTP/2.0")],
        spider={"item_of": item_of},
        front=behind_nginx,
    )
]
