"""A backup on the controller: written whole and private, and verified before it is used."""

import gzip
import io
import json
import os
import shutil
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from typing import IO, Any

from ....module_utils.cluster import snapshots
from ....module_utils.host import disk
from ....module_utils.shared import convergence, etcd_members, layout
from ...base.problems import Finding, Invalid
from ...formats import backups
from ...settings.table import Settings
from . import age, sealing

_DEFAULT_FOLDER = "~/slipway-backups/"
_MAX_TEXT = 1 << 20
_STAMP = "%Y%m%d-%H%M%S"
_ARCHIVE_ERRORS = (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile)


def named(settings: Settings) -> str | None:
    """`latest` may stand in an inventory for the sake of `restore`, and is no file's name."""
    return None if backups.is_latest(settings.backup_file) else settings.backup_file


def destination(settings: Settings, now: datetime) -> Path:
    given = named(settings) or _DEFAULT_FOLDER
    path = Path(given).expanduser().absolute()
    return path / f"{settings.cluster_name}-{now:{_STAMP}}.backup" if given.endswith("/") or path.is_dir() else path


def check(path: Path | None, settings: Settings) -> Iterable[Finding]:
    try:
        if path:
            check_destination(path)
    except Invalid as error:
        yield Finding(None, f"slipway_backup_file {path} {error}")
    yield from check_encryption(settings, "passphrase" if settings.backup_passphrase else "recipients")


def check_encryption(settings: Settings, name: str) -> Iterable[Finding]:
    try:
        if getattr(settings, f"backup_{name}"):
            age.recipients((settings.backup_recipients or ()) if name == "recipients" else ())
    except Invalid as error:
        yield Finding(None, f"slipway_backup_{name} {error}")


def check_destination(path: Path) -> None:
    folder = next(parent for parent in path.parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise Invalid(f"cannot be written in {folder}. Choose another place.")
    if path.exists() and path.stat().st_size:
        try:
            with path.open("rb") as file:
                is_sealed = file.read(len(age.MARK)).startswith((age.MARK, sealing.MARK))
            if not is_sealed:
                keys(path, Settings())
        except Invalid:
            raise Invalid("exists, and is not a backup. Choose another name.") from None


def is_encrypted(settings: Settings) -> bool:
    return bool(settings.backup_passphrase or settings.backup_recipients)


def write(path: Path, facts: dict[str, Any], files: dict[str, str], database: Path, settings: Settings) -> None:
    """The file gets its name once it has been read back. A backup that had the name keeps it, with its date added."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.draft")
    draft.unlink(missing_ok=True)
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as stream:
            plain = io.BytesIO() if is_encrypted(settings) else None
            snapshots.pack(plain or stream, facts, files, str(database))
            if plain:
                recipients = settings.backup_recipients or ()
                sealed, identity = age.encrypt(plain.getvalue(), settings.backup_passphrase, recipients)
                stream.write(sealed)
                settings = replace(settings, backup_identity=identity)
            stream.flush()
            os.fsync(stream.fileno())
        verify(draft, settings, database)
        if path.exists() and path.stat().st_size:
            written = datetime.fromtimestamp(path.stat().st_mtime, timezone.utc)
            path.rename(path.with_name(f"{path.name}.{written:{_STAMP}.%f}"))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _opened(path: Path, settings: Settings) -> Iterator[tuple[tarfile.TarFile, gzip.GzipFile]]:
    try:
        raw = path.open("rb")
    except OSError as error:
        raise Invalid(f"cannot be read on the controller: {error.strerror}.") from None
    with raw:
        passphrase = settings.backup_passphrase
        is_age = raw.peek(len(age.MARK)).startswith(age.MARK)
        is_sealed = raw.peek(len(sealing.MARK)).startswith(sealing.MARK)
        if is_sealed and not passphrase:
            raise Invalid("is encrypted. Give its passphrase in slipway_backup_passphrase.")
        try:
            plain: IO[bytes] = io.BufferedReader(sealing.Opener(raw, passphrase or "")) if is_sealed else raw
            plain = io.BytesIO(age.decrypt(raw.read(), passphrase, settings.backup_identity)) if is_age else plain
            with gzip.GzipFile(fileobj=plain) as unpacked, tarfile.open(fileobj=unpacked, mode="r|") as tar:
                yield tar, unpacked
        except Invalid:
            raise
        except (*_ARCHIVE_ERRORS, ValueError, KeyError, TypeError, AttributeError):
            cause = "slipway_backup_passphrase is wrong" if is_sealed else "is not a backup of Slipway's"
            raise Invalid(f"is damaged, or {cause}. Check it, or use another copy.") from None


def _head(tar: tarfile.TarFile) -> tuple[dict[str, Any], dict[str, str], IO[bytes]]:
    """The manifest, the keys, and the snapshot, which is left unread."""
    texts: dict[str, str] = {}
    for member in tar:
        content = tar.extractfile(member) if member.isfile() else None
        if content is None or (member.name != snapshots.DATABASE and member.size > _MAX_TEXT):
            raise ValueError(member.name)
        if member.name == snapshots.DATABASE:
            break
        texts[member.name] = content.read().decode()
        if member.name == snapshots.MANIFEST and (fmt := json.loads(texts[member.name])["format"]) != snapshots.FORMAT:
            text = f"has format {fmt}, and this release reads format {snapshots.FORMAT}. Upgrade the collection."
            raise Invalid(text)
    else:
        raise EOFError
    facts = json.loads(texts.pop(snapshots.MANIFEST))
    digests = {name: convergence.digest(text) for name, text in texts.items()}
    needed = etcd_members.shared_files(etcd_members.kind(facts.get("settings", {})), encrypted=False)
    is_complete = set(needed) <= set(texts) <= set(layout.SHARED_FILES)
    if not is_complete or digests | {snapshots.DATABASE: facts["sha256"][snapshots.DATABASE]} != facts["sha256"]:
        raise ValueError("the keys")
    return facts, texts, content


def keys(path: Path, settings: Settings) -> tuple[dict[str, Any], dict[str, str]]:
    with _opened(path, settings) as (tar, _):
        return _head(tar)[:2]


def verify(path: Path, settings: Settings, database: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """Read the whole backup, and leave the snapshot at `database`."""
    with _opened(path, settings) as (tar, unpacked):
        facts, files, content = _head(tar)
        with open(os.open(database, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as copy:
            shutil.copyfileobj(content, copy, 1 << 20)
        # gzip's checksum and the seal are checked at the very end.
        while unpacked.read(1 << 20):
            pass
        digest = disk.file_digest(str(database))
        if digest != facts["sha256"][snapshots.DATABASE] or not snapshots.is_whole(str(database)):
            raise ValueError("the snapshot")
    return facts, files
