"""HTTP/2 (RFC 9113). It is imported only by a crawl that asks for it."""
