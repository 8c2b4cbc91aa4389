"""Reading what release 0.1.0 encrypted: a header, scrypt's salt, a nonce, AES-256-GCM, and its tag."""

import io
import os
from typing import IO, Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from ...base.problems import Invalid

MARK = b"slipway sealed "
_HEADER = MARK + b"1\n"
_SALT = 16
_NONCE = 12
_TAG = 16


def _cipher(passphrase: str, start: bytes, tag: bytes) -> Cipher[modes.GCM]:
    key = Scrypt(start[:_SALT], 32, n=1 << 17, r=8, p=1).derive(passphrase.encode())
    return Cipher(algorithms.AES(key), modes.GCM(start[_SALT:], tag))


class Opener(io.RawIOBase):
    """The plain text is verified only once it has been read to its end."""

    def __init__(self, stream: IO[bytes], passphrase: str) -> None:
        if stream.read(len(_HEADER)) != _HEADER:
            raise Invalid("is damaged, or was encrypted by a newer Slipway. Upgrade the collection.")
        start = stream.read(_SALT + _NONCE)
        begin = stream.tell()
        self._left = stream.seek(0, os.SEEK_END) - begin - _TAG
        if self._left <= 0:
            raise Invalid("is cut off. Use another copy.")
        stream.seek(-_TAG, os.SEEK_END)
        self._stream = stream
        self._decryptor = _cipher(passphrase, start, stream.read()).decryptor()
        stream.seek(begin)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._stream.read(min(len(buffer), self._left))
        if block:
            self._left -= len(block)
            buffer[: len(block)] = self._decryptor.update(block)
            if not self._left:
                try:
                    self._decryptor.finalize()
                except InvalidTag:
                    raise Invalid("is damaged, or slipway_backup_passphrase is wrong.") from None
        return len(block)
