"""What newer releases of the installed libraries would bring, for ``doctor`` to say."""

from __future__ import annotations

from importlib.metadata import version

from packaging.version import Version

from minicrawl._selecting import hazards

# A library, the first release that has the gain, and the gain. Tests hold each row to the library.
_GAINS = (
    ("Twisted", "24.10", "keeps the traceback on an exception that your code gets from a Deferred"),
    ("w3lib", "2.4.1", "keeps the brackets of an IPv6 address, so that its URL can be fetched"),
    (
        "w3lib",
        "2.6",
        "guesses the encoding of a page that declares none, which now reads as UTF-8 or "
        "Windows-1252",
    ),
    (
        "lxml",
        "6.0",
        "reads HTML5's entities, such as &check;, and takes tags in a <textarea> as text",
    ),
    ("parsel", "1.12", "lets css() and xpath() search an HTML response whose body is JSON"),
    ("cssselect", "1.5", "finds the right elements for :is()"),
    ("cssselect", "1.6", 'understands :has(a, b), :not(a > b) and [name="value" i]'),
    ("Protego", "0.6.2", "is not stalled by a robots.txt rule with many wildcards"),
    ("Protego", "0.7", 'obeys robots.txt rules that hold "=" or end in "?"'),
    ("itemloaders", "1.5", "gives a nested loader the context of its parent"),
    ("itemadapter", "0.11", "reads the metadata of a Pydantic 2 model's fields"),
    (
        "service-identity",
        "26.1",
        "accepts a certificate for a host without a dot when it also names a wildcard",
    ),
)


def upgrade_notes() -> list[str]:
    """A sentence for each gain that the installed libraries lack."""
    notes = [
        f"{library} {version(library)} is installed; {release} {gain}."
        for library, release, gain in _GAINS
        if Version(version(library)) < Version(release)
    ]
    if not hazards.libraries_agree():
        lxml = ".".join(map(str, hazards.LXML_VERSIONS[-1]))
        notes.append(
            f"Each page's tree is built. With the wheels of lxml {lxml} and frostwork "
            f"{hazards.FROSTWORK_VERSIONS[-1]}, most pages are scanned, in a third of the time."
        )
    return notes
