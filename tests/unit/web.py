"""Servers in threads, on the loopback address."""

import hashlib
import http.server
import shutil
import threading
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import file_server

from . import builders


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@contextmanager
def serving(server):
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    try:
        yield f"127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        thread.join()
        server.server_close()


@contextmanager
def plain_server(answer):
    """`answer` maps a request to its status, headers and body. Yields the address and the requests' first lines."""
    seen = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(f"{self.command} {self.path}")
            status, headers, body = answer(self)
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with serving(http.server.HTTPServer(("127.0.0.1", 0), Handler)) as address:
        yield f"http://{address}", seen


@dataclass(frozen=True)
class Site:
    folder: Path
    url: str
    ca: str
    cache: Path | None = None

    @classmethod
    @contextmanager
    def running(cls, folder):
        ca = file_server.make_certificate(folder, "127.0.0.1")
        with serving(file_server.make_server(folder, "127.0.0.1", 0)) as address:
            yield cls(folder, f"https://{address}", ca)

    @property
    def files(self):
        return self.folder / "files"

    def emptied(self, *, cache):
        shutil.rmtree(self.files, ignore_errors=True)
        self.files.mkdir()
        self.take_log()
        return replace(self, cache=cache)

    def put(self, name, content=b""):
        """`name` may be an upstream address, which is laid out as a mirror has it."""
        path = self.files / name.removeprefix("https://")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def take_log(self):
        """The requests since the last call: method, path, first byte and Authorization."""
        rows = [line.split(" ", 3) for line in (self.folder / "requests").read_text().splitlines()]
        (self.folder / "requests").write_text("")
        return [(method, path, int(start), login) for method, path, start, login in rows]

    def take_downloads(self):
        return [path for method, path, *_ in self.take_log() if method == "GET"]

    def settings(self, **given):
        return builders.settings(**{"mirror": self.url, "trusted_cas": self.ca, "cache_dir": str(self.cache)} | given)
