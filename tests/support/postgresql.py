"""A PostgreSQL server of the test's own, on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg

PASSWORD = "kettle-on"


def _program(name):
    """Debian keeps the server's programs off the PATH."""
    found = shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default="")
    assert found, "PostgreSQL is not installed"
    return str(found)


class PostgresServer:
    def __init__(self, is_durable=False):
        self._is_durable = is_durable

    def __enter__(self):
        # It refuses to run as root, and its own user cannot enter pytest's folders.
        self._user = "postgres" if os.geteuid() == 0 else None
        self._folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
            shutil.chown(self._folder / "password", self._user)
        options = ["-Ddata", "-Uann", "-Amd5", "--pwfile=password", "-EUTF8", "--no-locale", "-N"]
        subprocess.run(
            [_program("initdb"), *options],
            cwd=self._folder,
            user=self._user,
            check=True,
            stdout=subprocess.DEVNULL,
        )
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.start()
        return self

    def __exit__(self, *exc_info):
        self.crash()
        shutil.rmtree(self._folder)

    def start(self):
        options = ["-Ddata", "-h127.0.0.1", f"-p{self.port}", "-k", "", "-cTimeZone=UTC"]
        options.append(f"-cfsync={self._is_durable}")
        with (self._folder / "log").open("a") as log:
            self._process = subprocess.Popen(
                [_program("postgres"), *options], cwd=self._folder, user=self._user, stderr=log
            )
        while True:
            try:
                psycopg.connect(self.url).close()
                return
            except psycopg.OperationalError:
                assert self._process.poll() is None, (self._folder / "log").read_text()
                time.sleep(0.02)

    def crash(self):
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    @property
    def url(self):
        return f"postgresql://ann:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def emptied(self):
        """The URL. A new database for each test would be 7 MB of files."""
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(
                "DROP SCHEMA public CASCADE; CREATE SCHEMA public; "
                "GRANT USAGE ON SCHEMA public TO PUBLIC"
            )
        return self.url
