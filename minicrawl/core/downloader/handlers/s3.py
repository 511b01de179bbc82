"""The handler for s3: URLs, which signs each request and passes it to the HTTP handler."""

from __future__ import annotations

from typing import Any
from urllib.parse import quote, unquote, urlsplit

from twisted.internet.defer import Deferred

from minicrawl._components.refusals import other_arguments
from minicrawl._remote.s3 import aws_options, require_boto3
from minicrawl.core.downloader.handlers.base import BaseDownloadHandler
from minicrawl.http import Request, Response

__all__ = ["S3DownloadHandler"]


class S3DownloadHandler(BaseDownloadHandler):
    lazy = True

    @other_arguments(
        "The keys are those of the AWS_* settings, and DOWNLOAD_HANDLERS does the rest."
    )
    def __init__(self, settings: Any = None, crawler: Any = None) -> None:
        super().__init__(settings, crawler)

    def download_request(self, request: Request, spider: Any = None) -> Deferred[Response]:
        if self.crawler is None:
            raise TypeError(
                "It sends through a crawl. Use S3DownloadHandler.from_crawler(crawler)."
            )
        option, parts = aws_options(self.crawler.settings).get, urlsplit(request.url)
        region = option("AWS_REGION_NAME", "us-east-1")
        scheme = "https" if request.meta.get("is_secure", True) else "http"
        if endpoint := option("AWS_ENDPOINT_URL"):
            bucket = f"{endpoint.rstrip('/')}/{parts.hostname}"
        elif scheme == "https" and "." in (parts.hostname or ""):
            # S3's wildcard certificate covers one label, so such a name goes in the path.
            bucket = f"https://s3.{region}.amazonaws.com/{parts.hostname}"
        else:
            bucket = f"{scheme}://{parts.hostname}.s3.{region}.amazonaws.com"
        # S3 checks the signature against the key in this one spelling.
        url = bucket + (quote(unquote(parts.path)) or "/") + (parts.query and f"?{parts.query}")
        sent = request.replace(url=url)
        if key := option("AWS_ACCESS_KEY_ID"):
            require_boto3()
            from botocore.auth import S3SigV4Auth
            from botocore.awsrequest import AWSRequest
            from botocore.credentials import Credentials

            headers = sent.headers.to_unicode_dict().items()
            own = {name: value for name, value in headers if name.lower().startswith("x-amz-")}
            signed = AWSRequest(sent.method, sent.url, own, sent.body)
            keys = Credentials(
                key, option("AWS_SECRET_ACCESS_KEY", ""), option("AWS_SESSION_TOKEN")
            )
            S3SigV4Auth(keys, "s3", region).add_auth(signed)
            sent.headers.update(dict(signed.headers.items()))
        return self.crawler.engine.downloader.handlers.download_request(sent)  # type: ignore[no-any-return]
