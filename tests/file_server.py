"""A file server with ranges and TLS that notes each request: python file_server.py FOLDER ADDRESS PORT

A file NAME.cut beside NAME makes one answer stop half way, and NAME.cut-always makes all of them.
"""

import http.server
import ssl
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit


def make_certificate(folder, address):
    """A CA as ca.crt, and from it server.crt and server.key."""
    new = "openssl req -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 2 -x509"
    # With no key usage, as most people make one. Python 3.13's default context refuses that.
    ca = "-subj /CN=test-ca -keyout ca.key -out ca.crt"
    server = "-subj /CN=server -keyout server.key -out server.crt -CA ca.crt -CAkey ca.key"
    for options in (ca, f"{server} -addext subjectAltName=IP:{address} -addext basicConstraints=CA:FALSE"):
        subprocess.run(f"{new} {options}".split(), cwd=folder, check=True, capture_output=True)
    return (folder / "ca.crt").read_text()


def make_server(folder, address, port):
    """Serves folder/files, and writes folder/requests."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            name = unquote(urlsplit(self.path).path)
            path, start = Path(f"{folder}/files{name}"), int(self.headers.get("Range", "bytes=0-")[6:-1])
            with (folder / "requests").open("a") as log:
                print(self.command, name, start, self.headers.get("Authorization", "-"), file=log)
            if not path.is_file() or start >= path.stat().st_size:
                return self.send_error(416 if path.is_file() else 404)
            size = path.stat().st_size - start
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(size))
            self.send_header("ETag", str(path.stat().st_mtime_ns))
            self.end_headers()
            if self.command == "GET":
                cut = Path(f"{path}.cut").exists() or Path(f"{path}.cut-always").exists()
                Path(f"{path}.cut").unlink(missing_ok=True)
                with path.open("rb") as content:
                    self.connection.sendfile(content, start, size // 2 if cut else size)
            return None

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    (folder / "requests").touch()
    server = http.server.ThreadingHTTPServer((address, port), Handler)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.crt", folder / "server.key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    return server


if __name__ == "__main__":
    make_server(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])).serve_forever()
