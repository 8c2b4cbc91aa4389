"""Serving files that were sent to this host to the others, for as long as the run lasts, and fetching them."""

import fcntl
import hashlib
import http.client
import os
import secrets
import socket
import socketserver
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import IO
from urllib.parse import urlsplit

from ..host import disk, last_call, process
from ..shared import calls, layout
from ..shared.errors import HostError

# The controller touches it, and removes it at the end. A run that is killed does neither.
_LEASE = f"{layout.RUN_DIR}/sharing"
_LEASE_SECONDS = 180
# Firewalls have the node ports open, and Kubernetes hands these out last.
_PORTS = range(30085, 30015, -1)


def is_address(source: str) -> bool:
    return source.startswith("http://")


def fetch(file: calls.Sent, path: str) -> None:
    """Download a file from another host, and hash it as it comes."""
    address = urlsplit(file["source"])
    digest = hashlib.sha256()
    block = memoryview(bytearray(1 << 18))
    try:
        with closing(http.client.HTTPConnection(address.netloc, timeout=3)) as connection:
            connection.connect()
            connection.sock.settimeout(60)
            connection.request("GET", address.path)
            response = connection.getresponse()
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb", buffering=0) as target:
                while size := response.readinto(block):
                    digest.update(block[:size])
                    target.write(block[:size])
    except (OSError, http.client.HTTPException) as error:
        raise HostError(f"{address.netloc}: {error}") from None
    if digest.hexdigest() != file["sha256"]:
        raise HostError(f"{address.netloc} gave a damaged {file['name']}")


def _listen(ip: str, files: Mapping[str, IO[bytes]]) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        timeout = 60

        def do_GET(self) -> None:
            file = files.get(self.path)
            self.send_response(200 if file else 404)
            self.end_headers()
            # Each reader needs a position of its own.
            with open(f"/proc/self/fd/{file.fileno()}" if file else os.devnull, "rb") as content:
                self.connection.sendfile(content)

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in ip else socket.AF_INET
        request_queue_size = 128
        timeout = 0.05

        def server_bind(self) -> None:
            """HTTPServer's own would ask DNS for a name."""
            socketserver.TCPServer.server_bind(self)

    for port in _PORTS:
        with suppress(OSError):
            return Server((ip, port), Handler)
    raise HostError(f"No port of {ip} is free.")


def _opened(file: calls.Sent) -> IO[bytes]:
    """A file that is fetched has no name any more, so it is gone with the server, however that ends."""
    if not is_address(file["source"]):
        # The host goes on to install this file itself.
        return open(file["source"], "rb")
    path = f"/var/tmp/slipway-{secrets.token_hex(8)}"
    try:
        fetch(file, path)
        return open(path, "rb")
    finally:
        disk.remove(path)


@last_call.remembered
def share(request: calls.Share) -> str:
    """Return the address below which each file is served by its checksum, or nothing."""
    token = secrets.token_hex(16)
    try:
        with process.doing("fetching files to hand on"):
            files = {f"/{token}/{file['sha256']}": _opened(file) for file in request["files"]}
        server = _listen(request["ip"], files)
    except (HostError, OSError):
        return ""
    os.makedirs(layout.RUN_DIR, mode=0o700, exist_ok=True)
    with open(_LEASE, "a") as lease, server:
        os.utime(_LEASE)
        fcntl.flock(lease, fcntl.LOCK_SH)
        if not os.fork():
            _serve(server)
        return f"http://{layout.host_port(request['ip'], server.server_address[1])}/{token}"


def _serve(server: ThreadingHTTPServer) -> None:
    try:
        os.setsid()
        for descriptor in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        while time.time() - os.path.getmtime(_LEASE) < _LEASE_SECONDS:
            server.handle_request()
    finally:
        server.socket.close()
        os._exit(0)


def keep_sharing(goes_on: bool) -> None:
    with suppress(FileNotFoundError), open(_LEASE) as lease:
        if goes_on:
            os.utime(_LEASE)
        else:
            os.unlink(_LEASE)
            fcntl.flock(lease, fcntl.LOCK_EX)
