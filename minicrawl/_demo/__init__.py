"""A small tea shop to serve on loopback, and a crawl of it."""
