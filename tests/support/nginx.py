"""A real nginx on loopback, which speaks HTTP/2 and HTTP/1.1 over TLS."""

import os
import shutil
import ssl
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
import trustme

from tests.support.proxies import free_port, wait_until_listening

# One process, so that it keeps the user's rights and leaves nothing behind when it is killed.
CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    log_format short '$connection $server_protocol $request_method $request_uri $status';
    access_log access.log short;
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    uwsgi_temp_path temp;
    scgi_temp_path temp;
    client_max_body_size 0;
    default_type text/html;
    server {{
        listen 127.0.0.1:{port} ssl {protocol};
        ssl_certificate site.pem;
        ssl_certificate_key site.pem;
        ssl_protocols TLSv1.2 TLSv1.3;
        root www;
        {directives}
    }}
}}
"""


@dataclass
class RunningNginx:
    """It serves the files in ``root``. ``ca_file`` is for DOWNLOAD_CA_FILE."""

    folder: Path
    port: int

    @property
    def origin(self):
        return f"https://127.0.0.1:{self.port}"

    @property
    def root(self):
        return self.folder / "www"

    @property
    def ca_file(self):
        return self.folder / "ca.pem"

    def url(self, path="/"):
        return self.origin + path

    def log(self):
        """For each request: the connection's number, the protocol, method, target and status."""
        # Its one process has logged all earlier replies by the time that it shakes hands.
        ssl.get_server_certificate(("127.0.0.1", self.port))
        return [line.split() for line in (self.folder / "access.log").read_text().splitlines()]


@contextmanager
def nginx(directives="", http2=True):
    program = shutil.which("nginx", path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
    if program is None:
        pytest.skip("nginx is not installed")
    with tempfile.TemporaryDirectory() as name:
        server = RunningNginx(Path(name), free_port())
        server.root.mkdir()
        authority = trustme.CA()
        authority.cert_pem.write_to_path(server.ca_file)
        certificate = authority.issue_cert("127.0.0.1")
        certificate.private_key_and_cert_chain_pem.write_to_path(server.folder / "site.pem")
        protocol = "http2" if http2 else ""
        config = CONFIG.format(port=server.port, protocol=protocol, directives=directives)
        (server.folder / "nginx.conf").write_text(config)
        with subprocess.Popen([program, "-p", name, "-c", "nginx.conf", "-e", "stderr"]) as process:
            try:
                wait_until_listening(process, server.port)
                yield server
            finally:
                process.kill()
