"""Serve one workload's site on loopback, from replies made in advance. `run.py` starts it."""

import asyncio
import gzip
import json
import resource
import ssl
import sys
from importlib import import_module
from pathlib import Path

import trustme


class Connection(asyncio.Protocol):
    def __init__(self, replies, spider):
        self.replies = replies
        self.spider = spider
        self.unread = b""

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        *requests, self.unread = (self.unread + data).split(b"\r\n\r\n")
        for request in requests:
            if self.spider.latency:
                asyncio.get_running_loop().call_later(self.spider.latency, self.answer, request)
            else:
                self.answer(request)

    def answer(self, request):
        target = request.split(b" ", 2)[1]
        if self.spider.cookies and target != b"/" and b"session=" not in request:
            reply = render("403 Forbidden", [], b"")
        else:
            reply = self.replies.get(target) or render("404 Not Found", [], b"")
        if not self.transport.is_closing():
            self.transport.write(reply)


def render(status, headers, body):
    lines = [f"HTTP/1.1 {status}", *headers, f"Content-Length: {len(body)}", "", ""]
    return "\r\n".join(lines).encode() + body


def prepare(spider, number, content):
    is_html = isinstance(content, str)
    body = (spider.stretched(content) if is_html else json.dumps(content)).encode()
    headers = [
        "Server: benchmark",
        "Cache-Control: max-age=600",
        f'ETag: "{number}"',
        f"Content-Type: {'text/html; charset=utf-8' if is_html else 'application/json'}",
    ]
    if spider.cookies:
        headers.append(f"Set-Cookie: session={number:032x}; Path=/; HttpOnly")
    if spider.gzip:
        headers.append("Content-Encoding: gzip")
        body = gzip.compress(body, 6)
    return render("200 OK", headers, body)


def make_tls(authority_file):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(authority_file)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return context


async def serve(workload, scale, folder, arguments):
    sys.path.insert(0, str(Path(__file__).with_name("workloads")))
    cls = import_module(workload).Workload
    spider = cls(size=max(1, round(cls.size * float(scale))), **json.loads(arguments))
    replies = {
        target.encode(): prepare(spider, number, content)
        for number, (target, content) in enumerate(spider.site())
    }
    authority_file = str(Path(folder, "authority.pem"))
    tls = make_tls(authority_file) if spider.scheme == "https" else None
    port, servers = 0, []
    for host in spider.hosts():
        server = await asyncio.get_running_loop().create_server(
            lambda: Connection(replies, spider), host, port, ssl=tls
        )
        servers.append(server)
        port = server.sockets[0].getsockname()[1]
    facts = {
        "port": port,
        "size": spider.size,
        "pages": len(replies) * len(servers),
        "bytes": sum(map(len, replies.values())) * len(servers),
        "concurrency": spider.custom_settings["CONCURRENT_REQUESTS"],
        "items": spider.expected_items(),
        "settings": [f"DOWNLOAD_CA_FILE={authority_file}"] if tls else [],
    }
    print(json.dumps(facts), flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    asyncio.run(serve(*sys.argv[1:]))
