"""Single calls to a container runtime's CRI socket.

It is the only way to learn what the running runtime does, as against what its files say, and to pull as the kubelet
will. Hosts have no gRPC library, so this speaks the little of HTTP/2 and protobuf that one small call needs.
"""

import socket
import struct

from ..host.process import wait_for
from ..shared.errors import HostError, NotYet

# The kinds of HTTP/2's frames.
_DATA = 0
_HEADERS = 1
_RESET = 3
_SETTINGS = 4
_PING = 6
_GOAWAY = 7
_WINDOW_UPDATE = 8
# Their flags.
_END_STREAM = 1
_ACK = 1
_END_HEADERS = 4
_WINDOW = 1 << 24


class Declined(HostError):
    """The runtime answered with an error. Its text is compressed on the wire; its journal has it plain."""


def field(number: int, content: bytes) -> bytes:
    """A protobuf string or message."""
    size = len(content)
    encoded = bytearray([number << 3 | 2])
    while size > 127:
        encoded.append(size & 127 | 128)
        size >>= 7
    return bytes([*encoded, size]) + content


def fields(message: bytes, number: int) -> list[bytes]:
    """The values of one field of a message that has only numbers, strings and messages."""
    values = []
    at = 0

    def varint() -> int:
        nonlocal at
        value = 0
        shift = 0
        while True:
            byte = message[at]
            at += 1
            value |= (byte & 127) << shift
            shift += 7
            if byte < 128:
                return value

    while at < len(message):
        key = varint()
        value = varint()
        if key & 7 == 2:
            content = message[at : at + value]
            at += value
        else:
            content = str(value).encode()
        if key >> 3 == number:
            values.append(content)
    return values


def _frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3, "big") + struct.pack("!BBI", kind, flags, stream) + payload


def call(path: str, method: str, request: bytes = b"", timeout: float = 10) -> bytes:
    headers = {
        ":method": "POST",
        ":scheme": "http",
        ":path": f"/runtime.v1.{method}",
        ":authority": "localhost",
        "content-type": "application/grpc",
        "te": "trailers",
    }
    block = b"".join(
        bytes([0, len(name)]) + name.encode() + bytes([len(value)]) + value.encode() for name, value in headers.items()
    )
    body = b""
    try:
        with socket.socket(socket.AF_UNIX) as sock, sock.makefile("rb") as incoming:
            sock.settimeout(timeout)
            sock.connect(path)
            sock.sendall(
                b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
                + _frame(_SETTINGS, 0, 0, struct.pack("!HI", 4, _WINDOW))
                + _frame(_WINDOW_UPDATE, 0, 0, struct.pack("!I", _WINDOW))
                + _frame(_HEADERS, _END_HEADERS, 1, block)
                + _frame(_DATA, _END_STREAM, 1, struct.pack("!BI", 0, len(request)) + request)
            )
            while len(head := incoming.read(9)) == 9:
                kind = head[3]
                flags = head[4]
                payload = incoming.read(int.from_bytes(head[:3], "big"))
                if kind == _DATA:
                    body += payload
                elif kind in (_SETTINGS, _PING) and not flags & _ACK:
                    sock.sendall(_frame(kind, _ACK, 0, payload if kind == _PING else b""))
                elif kind in (_RESET, _GOAWAY) or (kind == _HEADERS and flags & _END_STREAM):
                    break
    except OSError as error:
        raise HostError(f"{path} does not answer ({error})") from None
    if not body:
        raise Declined(f"{path} declined {method}")
    return body[5:]


def require_serving(path: str) -> None:
    try:
        call(path, "RuntimeService/Version", timeout=3)
    except HostError as error:
        raise NotYet(str(error)) from None


def status_info(path: str) -> dict[str, str]:
    verbose = b"\x08\x01"
    entries = fields(call(path, "RuntimeService/Status", verbose), 2)
    return {b"".join(fields(entry, 1)).decode(): b"".join(fields(entry, 2)).decode() for entry in entries}


def cgroup_driver(path: str) -> str:
    """containerd answers this from 2.0 on, and CRI-O from 1.28."""
    linux = b"".join(fields(call(path, "RuntimeService/RuntimeConfig"), 1))
    return "cgroupfs" if fields(linux, 1) == [b"1"] else "systemd"


def image_names(path: str) -> list[str]:
    images = fields(call(path, "ImageService/ListImages"), 1)
    return [name.decode() for image in images for name in (*fields(image, 2), *fields(image, 3))]


def pull(path: str, reference: str, timeout: float) -> None:
    call(path, "ImageService/PullImage", field(1, field(1, reference.encode())), timeout)


def remove_image(path: str, reference: str) -> None:
    call(path, "ImageService/RemoveImage", field(1, field(1, reference.encode())), 60)


def pod_ids(path: str, name: str = "") -> list[bytes]:
    """The IDs of all pods, or of those with this name."""
    pods = fields(call(path, "RuntimeService/ListPodSandbox"), 1)
    return [fields(pod, 1)[0] for pod in pods if not name or fields(fields(pod, 2)[0], 1) == [name.encode()]]


def remove_pod(path: str, pod_id: bytes, timeout: float) -> None:
    """containerd may decline for some 5 s if the kubelet was stopped as it began the pod. Both calls are idempotent."""

    def stop_and_remove() -> None:
        try:
            for method in ("StopPodSandbox", "RemovePodSandbox"):
                call(path, f"RuntimeService/{method}", field(1, pod_id), 60)
        except Declined as error:
            raise NotYet(f"{error}. The runtime's journal has its reason.") from None

    wait_for("the runtime to remove a pod", stop_and_remove, timeout)
