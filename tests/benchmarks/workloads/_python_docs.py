"""Real pages: Python's manual, by the Python Software Foundation, as Debian packages it."""

import sys
from itertools import cycle, islice
from pathlib import Path
from random import Random

from _common import Base, links, page

FOLDER = Path("/usr/share/doc/python3.11/html")
PER_PAGE = 50


def read(pattern):
    """The text of each page that matches, by its path in the manual."""
    paths = sorted(FOLDER.glob(pattern))
    if not paths:
        sys.exit(f"{FOLDER} has no pages. Run: apt-get install python3.11-doc")
    return {str(path.relative_to(FOLDER)): path.read_text("utf-8") for path in paths}


class Library(Base):
    """Listings that lead to the library reference's pages, over and over under new URLs."""

    def chapters(self):
        texts = list(read("library/*.html").values())
        Random(0).shuffle(texts)
        return list(islice(cycle(texts[: self.variety]), self.size))

    def site(self):
        chapters = self.chapters()
        starts = range(0, self.size, PER_PAGE)
        yield "/", page("Library", links([f"/list?from={start}" for start in starts], "list"))
        for start in starts:
            targets = [f"/chapter/{n}" for n in range(start, min(start + PER_PAGE, self.size))]
            yield f"/list?from={start}", page("Chapters", links(targets, "chapter"))
            yield from zip(targets, chapters[start:], strict=False)

    def parse(self, response):
        yield from response.follow_all(css="a.list")
        yield from response.follow_all(css="a.chapter", callback=self.parse_chapter)

    def parse_chapter(self, response):
        raise NotImplementedError
