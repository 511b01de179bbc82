"""What a user on Windows does. ``wine.py`` runs it, since it changes the system's settings."""

import csv
import ctypes
import json
import os
import ssl
import subprocess
import sys
import tempfile
import threading
import time
import traceback
import winreg
from contextlib import contextmanager
from ctypes import wintypes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from xml.etree import ElementTree

import trustme

NAME = "Thé 茶"
SPIDER = """
import minicrawl

class Teas(minicrawl.Spider):
    name = "teas"
    pages = 3

    async def start(self):
        for number in range(int(self.pages)):
            yield minicrawl.Request(self.url.format(number))

    def parse(self, response):
        print(response.text)
        yield {"name": response.text, "url": response.url}
"""
CHECKS = {}


def check(function):
    CHECKS[function.__name__] = function
    return function


@contextmanager
def serve(text=NAME, certificate=None, pause=0):
    class Page(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            time.sleep(pause)
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.send_header("Content-Length", len(text.encode()))
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *arguments):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

        def handle_error(self, *arguments):
            """Crawls are killed, and refuse certificates."""

    with Server(("127.0.0.1", 0), Page) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            certificate.configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def start(*words, **options):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = [sys.executable, "-m", "minicrawl", *words]
    return subprocess.Popen(command, encoding="cp1252", **streams, **options)


def finish(process, status=0):
    try:
        output = process.communicate(timeout=240)[0]
    finally:
        process.kill()
    assert process.returncode == status, f"exit status {process.returncode}\n{output[-3000:]}"
    assert "Traceback" not in output, output[-3000:]
    return output


def run(*words, status=0, **options):
    return finish(start(*words, **options), status)


def spider(url, *words):
    return "runspider", "teas.py", "-a", f"url={url}/{{}}", *words


def read(name, field="name"):
    with Path(name).open(encoding="utf-8", newline="") as file:
        if name.endswith(".xml"):
            return [each.text for each in ElementTree.parse(file).iter(field)]
        if name.endswith(".jsonl"):
            return [json.loads(line)[field] for line in file]
        items = json.load(file) if name.endswith(".json") else csv.DictReader(file)
        return [item[field] for item in items]


@check
def demo():
    assert "Crawled a tea shop" in run("demo")


@check
def project():
    run("startproject", "shop")
    with serve() as url:
        run("genspider", "teas", url, cwd="shop")
        assert run("list", cwd="shop").split() == ["teas"]
        run("doctor", cwd="shop")
        run("crawl", "teas", "-s", "HTTPCACHE_ENABLED=1", "--report", "report.html", cwd="shop")
    assert Path("shop/report.html").stat().st_size


@check
def feeds():
    names = ["teas.json", "teas.jsonl", "teas.csv", str(Path("thé 茶.xml").absolute())]
    with serve() as url:
        for flag, count in [("-o", 3), ("-o", 6), ("-O", 3)]:
            run(*spider(url, *(word for name in names for word in (flag, name))))
            assert [read(name) for name in names] == [[NAME] * count] * 4
    assert not list(Path().glob("*.part"))


@check
def local_files():
    Path("thé").mkdir()
    Path("thé/0").write_bytes(b"tea")
    feed = Path("teas.json").absolute().as_uri()
    with serve() as url:
        source = SPIDER.replace('"url": response.url', f'"file_urls": ["{url}/a.txt"]')
        Path("teas.py").write_text(source)
        pipelines = '{"minicrawl.pipelines.files.FilesPipeline": 1}'
        store = ("-s", f"ITEM_PIPELINES={pipelines}", "-s", f"FILES_STORE={Path('all').absolute()}")
        run(*spider(Path("thé").absolute().as_uri(), "-a", "pages=1", "-O", feed, *store))
    assert read("teas.json") == ["tea"]
    assert [path.read_bytes() for path in Path("all/full").iterdir()] == [NAME.encode()]


@contextmanager
def open_in_excel(name):
    """Others may read the file, but neither write nor delete it."""
    kernel = ctypes.WinDLL("kernel32")
    kernel.CreateFileW.restype = wintypes.HANDLE
    read_and_write, share_read, existing = wintypes.DWORD(0xC0000000), 1, 3
    handle = kernel.CreateFileW(name, read_and_write, share_read, None, existing, 0, None)
    yield
    assert kernel.CloseHandle(wintypes.HANDLE(handle))


@check
def feed_held_open():
    with serve() as url:
        run(*spider(url, "-o", "teas.csv"))
        with open_in_excel("teas.csv"):
            output = run(*spider(url, "-o", "teas.csv"), status=1)
            assert "Excel" in output and "teas.csv.part" in output, output
            assert len(Path("teas.csv.part").read_bytes().splitlines()) == 1 + 6
            run(*spider(url, "-o", "teas.csv", "-s", "JOBDIR=job"), status=1)
        assert len(read("teas.csv")) == 3
        run(*spider(url, "-o", "teas.csv", "-s", "JOBDIR=job"))
        assert len(read("teas.csv")) == 6


@contextmanager
def trusted_by_windows(authority):
    crypt = ctypes.WinDLL("crypt32")
    crypt.CertOpenStore.restype = wintypes.HANDLE
    registry, local_machine, x509, replace, commit = ctypes.c_void_p(13), 0x20000, 1, 3, 3
    store = wintypes.HANDLE(crypt.CertOpenStore(registry, 0, None, local_machine, "ROOT"))
    der, added = ssl.PEM_cert_to_DER_cert(authority.cert_pem.bytes().decode()), ctypes.c_void_p()
    assert crypt.CertAddEncodedCertificateToStore(
        store, x509, der, len(der), replace, ctypes.byref(added)
    )
    assert crypt.CertControlStore(store, 0, commit, None)
    try:
        yield
    finally:
        crypt.CertDeleteCertificateFromStore(added)
        crypt.CertCloseStore(store, 0)


@check
def https():
    authority = trustme.CA()
    authority.cert_pem.write_to_path("ca.pem")
    with serve(certificate=authority.issue_cert("127.0.0.1")) as url:
        assert "issuer is not trusted" in run(*spider(url), status=1)
        run(*spider(url, "-o", "file.json", "-s", "DOWNLOAD_CA_FILE=ca.pem"))
        with trusted_by_windows(authority):
            run(*spider(url, "-o", "system.json"))
    assert read("file.json") == read("system.json") == [NAME] * 3


@check
def system_proxy():
    path = r"Software\Microsoft\Windows\CurrentVersion\Internet Settings"
    with (
        serve() as url,
        serve("proxy") as proxy,
        winreg.CreateKey(winreg.HKEY_CURRENT_USER, path) as key,
    ):
        winreg.SetValueEx(key, "ProxyServer", 0, winreg.REG_SZ, proxy.removeprefix("http://"))
        winreg.SetValueEx(key, "ProxyEnable", 0, winreg.REG_DWORD, 1)
        try:
            for bypass, text in [("*.intranet.test", "proxy"), ("<local>;127.0.*", NAME)]:
                winreg.SetValueEx(key, "ProxyOverride", 0, winreg.REG_SZ, bypass)
                run(*spider(url, "-O", "teas.json"))
                assert read("teas.json") == [text] * 3
        finally:
            winreg.SetValueEx(key, "ProxyEnable", 0, winreg.REG_DWORD, 0)


@check
def many_sockets():
    """Requests from different addresses share no connection."""
    meta = "{'bindaddress': f'127.0.{number // 200}.{number % 200 + 1}'}"
    source = SPIDER.replace("self.url.format(number)", f"self.url.format(number), meta={meta}")
    Path("teas.py").write_text(source)
    with serve() as url:
        run(*spider(url, "-a", "pages=600", "-O", "teas.json"))
    assert len(read("teas.json")) == 600


def wait_for_items(count):
    deadline = time.monotonic() + 120
    feed = Path("teas.jsonl")
    while not feed.exists() or feed.read_bytes().count(b"\n") < count:
        assert time.monotonic() < deadline, "The crawl gives no items."
        time.sleep(0.1)


@check
def killed_job():
    with serve(pause=0.2) as url:
        words = spider(url, "-a", "pages=300", "-o", "teas.jsonl", "-O", "teas.csv")
        words += ("-s", "JOBDIR=job", "-s", "CONCURRENT_REQUESTS=2", "--summary", "summary.json")
        with start(*words) as first:
            try:
                wait_for_items(20)
            finally:
                first.kill()
        second = start(*words)
        try:
            wait_for_items(40)
            assert "paused" in run("ctl", "job", "pause")
            assert "Another process" in run(*words[:-2], status=2)
            run("job", "job")
            run("ctl", "job", "stop")
            finish(second)
        finally:
            second.kill()
        assert json.loads(Path("summary.json").read_bytes())["reason"] == "shutdown"
        run(*words, "-s", "CONCURRENT_REQUESTS=16")
        expected = sorted(f"{url}/{number}" for number in range(300))
    assert sorted(read("teas.jsonl", "url")) == sorted(read("teas.csv", "url")) == expected
    assert json.loads(Path("summary.json").read_bytes())["reason"] == "finished"


@check
def workers():
    with serve() as url:
        assert "Workers need fork()" in run(*spider(url, "--workers", "2"), status=2)
        run(*spider(url, "--workers", "auto", "-O", "teas.json"))
    assert read("teas.json") == [NAME] * 3


def main(names):
    print(sys.version, flush=True)
    failed = 0
    for name in names or CHECKS:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            os.chdir(folder)
            Path("teas.py").write_text(SPIDER)
            try:
                CHECKS[name]()
                print(f"ok      {name}", flush=True)
            except Exception:
                failed += 1
                print(f"FAILED  {name}\n{traceback.format_exc()}", flush=True)
            os.chdir(Path(folder).parent)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(main(sys.argv[1:]))
