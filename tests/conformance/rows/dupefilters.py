"""Each duplicate filter refuses the second URL of the repeated page, which the stock one takes."""

from urllib.parse import urlsplit

from minicrawl.dupefilters import RFPDupeFilter
from tests.conformance.pages import LAST, UNWANTED, items, path_of
from tests.conformance.row import Row


class Subclass(RFPDupeFilter):
    def request_fingerprint(self, request):
        return super().request_fingerprint(request.replace(url=request.url.partition("?")[0]))


class UsingTheSet(RFPDupeFilter):
    """If any of the five operations did nothing, a page would be missing or be extra."""

    def open(self):
        self.fingerprints.update([path_of(UNWANTED), path_of(LAST)])
        self.fingerprints.discard(path_of(LAST))

    def request_seen(self, request):
        path = urlsplit(request.url).path
        if path in self.fingerprints:
            return True
        size = len(self.fingerprints)
        self.fingerprints.add(path)
        return len(self.fingerprints) != size + 1


class Own:
    """It forgets everything in a kill, so the job has to refuse the pages of the first run."""

    def __init__(self):
        self._urls = set()

    def open(self):
        pass

    def close(self, reason):
        pass

    def log(self, request, spider):
        pass

    def request_seen(self, request):
        if "?" in request.url or request.url in self._urls:
            return True
        self._urls.add(request.url)
        return False


ROWS = [
    Row("dupefilter_subclass", {"DUPEFILTER_CLASS": Subclass}, items(repeat=False)),
    Row(
        "dupefilter_using_the_set",
        {"DUPEFILTER_CLASS": UsingTheSet},
        items(without=UNWANTED, repeat=False),
    ),
    Row("dupefilter_own", {"DUPEFILTER_CLASS": Own}, items(repeat=False)),
]
