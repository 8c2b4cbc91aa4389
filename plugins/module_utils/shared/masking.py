"""Hiding a host's reply from Ansible, which prints a module's raw output at -vvv. A reply may hold keys.

The controller sends a new random seed with each request, and Ansible prints no request.
"""

import base64
import hashlib


def mask(text: str, seed: str) -> str:
    return base64.b64encode(_xor(text.encode(), seed)).decode()


def unmask(masked: str, seed: str) -> str:
    return _xor(base64.b64decode(masked), seed).decode()


def _xor(data: bytes, seed: str) -> bytes:
    pad = hashlib.shake_256(seed.encode()).digest(len(data))
    mixed = int.from_bytes(data, "big") ^ int.from_bytes(pad, "big")
    return mixed.to_bytes(len(data), "big")
