"""HTTP and TLS clients for the cluster's own endpoints. They never use a proxy."""

from __future__ import annotations

import http.client
import json
import os
import socket
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import closing, nullcontext
from typing import Any
from urllib.parse import SplitResult, urlsplit

from ..shared.errors import NotYet
from . import process

# Lets an intermediate CA be the trust anchor, as Go does. Python names this flag from 3.10 on.
_PARTIAL_CHAIN = 0x80000


class HttpError(NotYet):
    def __init__(self, url: str, status: int, body: str) -> None:
        failed = [line for line in body.splitlines() if line.startswith("[-]")]
        super().__init__(f"{url} answered {status}: {'; '.join(failed) or body[:400]}")
        self.status = status
        self.body = body

    @property
    def message(self) -> str:
        """The message of Kubernetes' Status if the body is one, or else the whole error."""
        try:
            return str(json.loads(self.body)["message"])[:800]
        except (ValueError, KeyError, TypeError):
            return str(self)


class _Context(ssl.SSLContext):
    server_name: str | None = None

    def wrap_socket(self, *arguments: Any, **options: Any) -> ssl.SSLSocket:
        if self.server_name:
            options["server_hostname"] = self.server_name
        return super().wrap_socket(*arguments, **options)


def tls(
    ca: str | None = None, identity: str | None = None, server_name: str | None = None, *, verify: bool = False
) -> ssl.SSLContext:
    """`identity` is a certificate and its key. With no `ca` and no `verify`, any server is taken."""
    # Not ssl's default context, which from Python 3.13 on refuses CAs that Go and curl take.
    context = _Context(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= _PARTIAL_CHAIN
    context.server_name = server_name
    if ca:
        context.load_verify_locations(cadata=ca)
    elif verify:
        context.load_default_certs()
    else:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if identity:
        # ssl reads keys only from files. This one has no name, and on Linux it is in memory alone.
        fd = os.memfd_create("identity") if hasattr(os, "memfd_create") else None
        with tempfile.TemporaryFile() if fd is None else open(fd, "w+b") as memory:
            memory.write(identity.encode(errors="replace"))
            memory.seek(0)
            context.load_cert_chain(f"{'/dev' if fd is None else '/proc/self'}/fd/{memory.fileno()}", password="")
    return context


def _target(parts: SplitResult) -> str:
    return f"{parts.path}?{parts.query}" if parts.query else parts.path


def request(
    url: str,
    context: ssl.SSLContext | None = None,
    method: str = "GET",
    body: Any = None,
    content_type: str = "application/json",
    timeout: float = 10,
    token: str | None = None,
    accept: str = "*/*",
) -> str:
    parts = urlsplit(url)
    connection = (
        http.client.HTTPSConnection(parts.netloc, timeout=timeout, context=context or tls())
        if parts.scheme == "https"
        else http.client.HTTPConnection(parts.netloc, timeout=timeout)
    )
    # Inside a wait, that already says what this is for.
    waiting = nullcontext() if process.activities else process.doing(f"waiting for {parts.netloc} to answer")
    try:
        with waiting, closing(connection):
            headers = {"Content-Type": content_type, "Accept": accept}
            if token:
                headers["Authorization"] = f"Bearer {token}"
            connection.request(method, _target(parts), None if body is None else json.dumps(body), headers)
            response = connection.getresponse()
            text = response.read().decode("utf-8", "replace")
    except (OSError, http.client.HTTPException) as error:
        raise NotYet(f"{url} does not answer ({error})") from None
    if response.status >= 300:
        raise HttpError(url, response.status, text)
    return text


def lines(url: str, context: ssl.SSLContext, method: str, body: str | None = None) -> Iterator[bytes]:
    """The answer's lines, as they come."""
    parts = urlsplit(url)
    try:
        with closing(http.client.HTTPSConnection(parts.netloc, timeout=60, context=context)) as connection:
            connection.request(method, _target(parts), body)
            response = connection.getresponse()
            if response.status >= 300:
                raise HttpError(url, response.status, response.read().decode("utf-8", "replace"))
            yield from response
    except (OSError, http.client.HTTPException) as error:
        raise NotYet(f"{url} broke off ({error})") from None


def check_health(url: str) -> None:
    """A `tcp://` address need only accept a connection."""
    parts = urlsplit(url)
    if parts.scheme != "tcp":
        request(url, timeout=4)
        return
    try:
        socket.create_connection((parts.hostname, parts.port or 0), timeout=2).close()
    except OSError as error:
        raise NotYet(f"{parts.netloc} does not answer ({error})") from None


def shakes_hands(endpoint: str, context: ssl.SSLContext) -> bool:
    """Whether a server with a trusted certificate is there. In TLS 1.3 it judges its client only afterwards."""
    try:
        with closing(http.client.HTTPSConnection(endpoint, timeout=4, context=context)) as connection:
            connection.connect()
    except OSError:
        return False
    return True


def is_healthy(url: str) -> bool:
    try:
        check_health(url)
    except NotYet:
        return False
    return True
