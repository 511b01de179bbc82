"""Blocking clients for S3 and FTP, shared by feeds, file stores and download handlers."""
