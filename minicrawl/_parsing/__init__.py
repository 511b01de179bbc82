"""Readers of the formats that spiders are given: sitemaps, XML and CSV."""
