"""HTTP/1.1 on Twisted. It knows nothing of crawling: download handlers translate for it."""
