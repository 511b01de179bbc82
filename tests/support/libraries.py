"""For tests of what only newer releases of a library do. `tox -e floors` runs the oldest."""

from importlib.metadata import version

import pytest
from packaging.version import Version


def has(library, release):
    return Version(version(library)) >= Version(release)


def needs(library, release, because):
    """A mark that skips the test on releases before this one."""
    reason = f"{library} before {release} {because}"
    return pytest.mark.skipif(not has(library, release), reason=reason)


needs_ipv6_urls = needs("w3lib", "2.4.1", "drops the brackets of an IPv6 address")
needs_encoding_guess = needs("w3lib", "2.6", "guesses no encoding")
needs_html5_tokens = needs("lxml", "6.0", "splits markup by HTML 4's rules")
