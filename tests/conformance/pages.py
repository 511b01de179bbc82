"""The site's shape, and the items that it gives when no component interferes.

In a killed crawl the pages before AFTER_COMMIT are committed, those from there to FATAL are
crawled and not yet committed, and the rest are first reached by the second run.
"""

AFTER_COMMIT = 5
FATAL = 9
LAST = 11
UNWANTED = 7  # Components that filter leave out this page. It leads to no new one.
REPEATED = 2  # The last page links to it under another URL, so its item comes twice.

_ONWARD = {0: [1, 2, 3], 3: [4], 4: [5], 5: [6, 7, 8], 8: [9], 9: [10, 11], 11: [2, 6, "2?print"]}

NUMBERS = sorted([*range(LAST + 1), REPEATED])


def path_of(number):
    return f"/page/{number}"


def render(number, tag):
    """A page shows the request's X-Tag header, and links back to pages that were seen."""
    links = "".join(f'<a href="{path_of(each)}">' for each in [*_ONWARD.get(number, []), 0, 1])
    return f"<h1>{number}</h1><p>{tag}</p>{links}"


def items(tag="", *, without=None, repeat=True):
    numbers = NUMBERS if repeat else range(LAST + 1)
    return [{"page": number, "tag": tag} for number in numbers if number != without]


def is_unwanted(request):
    return request.url.endswith(path_of(UNWANTED))
