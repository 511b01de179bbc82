"""Amazon S3, and the services that speak its protocol."""

from __future__ import annotations

import threading
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from minicrawl.exceptions import ConfigurationError, NotConfigured

if TYPE_CHECKING:
    from minicrawl.settings import BaseSettings

AWS_SETTINGS = (
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL"),
    *("AWS_REGION_NAME", "AWS_USE_SSL", "AWS_VERIFY", "AWS_MAX_POOL_CONNECTIONS"),
)
_SWITCHES = {"true": True, "1": True, "false": False, "0": False}


def aws_options(settings: BaseSettings) -> dict[str, Any]:
    return {name: settings[name] for name in AWS_SETTINGS if settings[name] not in (None, "")}


def require_boto3() -> None:
    if find_spec("boto3") is None:
        raise NotConfigured("S3 needs boto3. Install it: pip install 'minicrawl[s3]'")


class S3Location:
    """``s3://[KEY:SECRET@]BUCKET/PATH``. The options have the names of ``AWS_SETTINGS``."""

    def __init__(self, uri: str, options: dict[str, Any]) -> None:
        require_boto3()
        # Not urlsplit: ? and # are ordinary characters of a key.
        authority, _, self.path = uri.partition("://")[2].partition("/")
        login, _, self.bucket = authority.rpartition("@")
        if not self.bucket or ":" in self.bucket:
            raise ConfigurationError(
                "An S3 address is s3://BUCKET/PATH or s3://KEY:SECRET@BUCKET/PATH, "
                "with each / in the secret written as %2F."
            )
        self.options = dict(options)
        if login:
            key, _, secret = map(unquote, login.partition(":"))
            self.options.update(AWS_ACCESS_KEY_ID=key, AWS_SECRET_ACCESS_KEY=secret)
        self._client: Any = None
        self._lock = threading.Lock()

    @property
    def client(self) -> Any:
        """Made on first use, which is in a thread: boto3 is slow to load and to find keys."""
        with self._lock:
            if self._client is None:
                self._client = self._connect()
        return self._client

    @client.setter
    def client(self, client: Any) -> None:
        self._client = client

    def _connect(self) -> Any:
        from boto3.session import Session
        from botocore.config import Config

        option = self.options.get
        use_ssl, verify = (
            _SWITCHES.get(str(value).lower(), value)  # -s gives text; AWS_VERIFY may be a path.
            for value in (option("AWS_USE_SSL"), option("AWS_VERIFY"))
        )
        return Session().client(
            "s3",
            aws_access_key_id=option("AWS_ACCESS_KEY_ID"),
            aws_secret_access_key=option("AWS_SECRET_ACCESS_KEY"),
            aws_session_token=option("AWS_SESSION_TOKEN"),
            endpoint_url=option("AWS_ENDPOINT_URL"),
            region_name=option("AWS_REGION_NAME"),
            use_ssl=use_ssl is not False,
            verify=verify,
            config=Config(max_pool_connections=int(option("AWS_MAX_POOL_CONNECTIONS") or 10)),
        )
