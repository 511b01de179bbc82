"""The crawl of the command ``site``."""
