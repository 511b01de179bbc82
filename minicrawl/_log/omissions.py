"""Signals between built-in components, for what a crawl has gone on without."""

request_filtered = object()  # request: a link past a limit, or a redirect that may not be followed
page_damaged = object()  # url: a part of it could not be read
item_incomplete = object()  # item: a pipeline could not get one of its files
