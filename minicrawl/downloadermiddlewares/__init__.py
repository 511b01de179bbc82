"""The built-in downloader middlewares."""
