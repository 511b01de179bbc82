"""``scrapy.utils``, where it holds more than ``minicrawl.utils``. Each file is that module.

These are the helpers that Scrapy has removed or leaves out of its manual. Only the alias gives
them, so they are no part of minicrawl's own interface.
"""
