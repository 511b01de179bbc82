"""Pages whose tag is found only in a browser's tree."""

from tests.conformance.pages import items
from tests.conformance.row import Row

# Each page shows this header in a paragraph. To lxml, the word is inside the <wbr>.
MARKUP = "<wbr>html5"

ROWS = [
    Row(
        "html5",
        {"HTML_PARSER": "html5", "DEFAULT_REQUEST_HEADERS": {"X-Tag": MARKUP}},
        items("html5"),
    ),
]
