"""An S3 server and FTP servers on loopback."""

import os
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import pytest
import trustme

KEYS = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy"}


@pytest.fixture(autouse=True)
def no_real_aws(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    files = dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], os.devnull)
    limits = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_MAX_ATTEMPTS": "1"}
    for name, value in {**KEYS, **files, **limits}.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def s3_endpoint():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


class Bucket:
    def __init__(self, endpoint):
        import boto3

        self.name = uuid4().hex
        self.settings = {**KEYS, "AWS_ENDPOINT_URL": endpoint, "AWS_REGION_NAME": "us-east-1"}
        self.client = boto3.client("s3", "us-east-1", endpoint_url=endpoint)
        self.client.create_bucket(Bucket=self.name)

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)

    def contents(self):
        listed = self.client.list_objects_v2(Bucket=self.name).get("Contents", ())
        return {each["Key"]: self.get(each["Key"])["Body"].read() for each in listed}

    def is_public(self, key):
        grants = self.client.get_object_acl(Bucket=self.name, Key=key)["Grants"]
        return any(grant["Grantee"].get("URI", "").endswith("AllUsers") for grant in grants)


@pytest.fixture
def bucket(s3_endpoint, no_real_aws, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)  # Even if the setting were lost.
    return Bucket(s3_endpoint)


@dataclass
class FtpServer:
    root: Path
    port: int
    scheme: str
    handler: type

    def url(self, path, login="ann:p%40ss@"):
        return f"{self.scheme}://{login}127.0.0.1:{self.port}{path}"


@contextmanager
def serve_ftp(root, scheme, base, **options):
    """Ann may do anything, and Bob anything but rename."""
    from pyftpdlib.authorizers import DummyAuthorizer
    from pyftpdlib.ioloop import IOLoop
    from pyftpdlib.servers import FTPServer

    class Files(base.abstracted_fs):
        def chdir(self, path):
            """The server's own moves the whole process for a moment."""
            os.listdir(path)  # noqa: PTH208
            self.cwd = self.fs2ftp(path)

    root.mkdir()
    users = DummyAuthorizer()
    users.add_user("ann", "p@ss", str(root), perm="elradfmw")
    users.add_user("bob", "bob", str(root), perm="elradmw")
    users.add_anonymous(str(root))
    members = {"authorizer": users, "auth_failed_timeout": 0, "abstracted_fs": Files, **options}
    server = FTPServer(("127.0.0.1", 0), type("Handler", (base,), members), IOLoop())
    is_done = threading.Event()

    def serve():
        while not is_done.is_set():
            server.ioloop.loop(0.01, blocking=False)
        server.close_all()

    (thread := threading.Thread(target=serve, daemon=True)).start()
    try:
        yield FtpServer(root, server.address[1], scheme, server.handler)
    finally:
        is_done.set()
        thread.join()


@pytest.fixture
def ftp(tmp_path):
    from pyftpdlib.handlers import FTPHandler

    with serve_ftp(tmp_path / "ftp", "ftp", FTPHandler) as server:
        yield server


@pytest.fixture
def ftps(tmp_path):
    """Its authority's certificate is in ca.pem."""
    from pyftpdlib.handlers import TLS_FTPHandler

    authority, own = trustme.CA(), tmp_path / "server.pem"
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(own)
    options = {"certfile": str(own), "tls_control_required": True, "tls_data_required": True}
    with serve_ftp(tmp_path / "ftp", "ftps", TLS_FTPHandler, **options) as server:
        yield server
