"""A file of addresses in place of a spider's start URLs.

``text`` and ``sheets`` give rows of cells. ``layout`` finds the header and the column of
addresses in the first of those, ``listing`` streams the rest, and ``start`` makes the requests.
"""
