"""Helpers under the paths that Scrapy gives them. The code lives with its subject."""
