"""Helpers for sitemaps."""

from minicrawl._parsing.sitemaps import Sitemap, sitemap_urls_from_robots

__all__ = ["Sitemap", "sitemap_urls_from_robots"]
