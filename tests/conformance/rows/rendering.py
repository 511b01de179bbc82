"""Pages whose tag only a browser fills. These cells run in the browser's environment."""

from tests.conformance.pages import items
from tests.conformance.row import Row

# Each page shows this header, and so runs it.
SCRIPT = (
    "<script>fetch('/tag').then((reply) => reply.text())"
    ".then((text) => document.querySelector('p').append(text))</script>"
)

ROWS = [
    Row(
        "rendering",
        {"RENDER": True, "RENDER_MAX_PAGES": 1, "DEFAULT_REQUEST_HEADERS": {"X-Tag": SCRIPT}},
        items("rendered"),
        pages={"/tag": "rendered"},
        needs_browser=True,
    ),
]
