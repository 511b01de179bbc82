"""Crawls that run inside another program."""
