"""The host being changed: its ledger of what Slipway put there, and the actions of this call."""

from __future__ import annotations

import fcntl
import json
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any

from ..shared import calls, convergence, layout
from ..shared.errors import HostError
from . import disk, permissions, prior_files

Ledger = dict[str, Any]
LEDGER_FORMAT = 1
_CREDENTIAL = re.compile(rf"{layout.KUBERNETES_DIR}/(pki/.*|[^/]*\.conf)")
_LOCK = f"{layout.RUN_DIR}/lock"


def read_ledger() -> Ledger:
    blank = {"format": LEDGER_FORMAT, "files": [], "programs": {}, "components": {}, "node": None}
    text = disk.read(layout.LEDGER)
    try:
        ledger: Ledger = {**blank, **(json.loads(text) if text else {})}
    except ValueError as error:
        raise HostError(f"{layout.LEDGER} is damaged ({error}). Restore it from a backup of the host.") from None
    if ledger["format"] != LEDGER_FORMAT:
        raise HostError(f"{layout.LEDGER} has format {ledger['format']}, from a newer Slipway. Upgrade the collection.")
    return ledger


def settled_ledger(*also_unfinished: str) -> Ledger:
    """The ledger for a timer, which leaves a host alone while a playbook's work on it is not finished."""
    ledger = read_ledger()
    unfinished = ("restoring", "resetting", "replacing_member", "moving", *also_unfinished)
    if any(map(ledger.get, unfinished)) or not (ledger["node"] or ledger.get("member") or {}).get("joined"):
        raise HostError("A playbook has not finished on this host. If none is running, run it again.")
    return ledger


def wait_for_other_runs(*, exclusive: bool) -> ExitStack:
    """A module outlives a killed playbook, so the next run waits for it. The lock ends with this process at most."""
    held = ExitStack()
    if exclusive:
        os.makedirs(layout.RUN_DIR, mode=0o700, exist_ok=True)
    if exclusive or os.path.exists(_LOCK):
        descriptor = os.open(_LOCK, os.O_RDWR | os.O_CREAT if exclusive else os.O_RDONLY, 0o600)
        held.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
    return held


class Host:
    def __init__(self) -> None:
        self._lock = wait_for_other_runs(exclusive=True)
        os.umask(0o022)
        self.ledger = read_ledger()
        if not os.path.exists(layout.LEDGER):
            self.ledger["prior_files"] = prior_files.find()
        self.actions: list[str] = []
        self._removed: set[str] = set()

    def __enter__(self) -> Host:
        """`with` is for a process that goes on after its change. A module has the host's lock until it ends."""
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.close()

    def did(self, verb: str, subject: str) -> None:
        """Note an action, in the words that the plan uses for it."""
        if f"{verb} {subject}" not in self.actions:
            self.actions.append(f"{verb} {subject}")

    def save(self) -> None:
        disk.write(layout.LEDGER, json.dumps(self.ledger, indent=1, sort_keys=True), 0o600)

    def claim(self, paths: Sequence[str]) -> None:
        """Enter files in the ledger before they exist, so that none is ever taken for the user's."""
        if new := set(paths) - set(self.ledger["files"]):
            # On a node, kubeadm may have written a credential that Slipway now renews.
            is_node = (self.ledger["node"] or {}).get("joined")
            new -= set(self.ledger.get("adopted_files", ()))
            prior_files.keep_originals(path for path in new if not (is_node and _CREDENTIAL.fullmatch(path)))
            self.ledger["files"] = sorted({*self.ledger["files"], *paths})
            self.save()

    def know_cas(self, name: str, digests: Iterable[str]) -> None:
        """Known CAs tell a node that missed a rotation, and a backup from before it, from another cluster's."""
        held = self.ledger.get("known_cas", {})
        known = sorted({*held.get(name, ()), *digests})
        if len(known) > 1 and known != held.get(name):
            self.ledger["known_cas"] = {**held, name: known}
            self.save()

    def keep_restricted(self) -> None:
        """Call this after a step in which kubeadm or etcd may have made files."""
        if self.ledger.get("restricted"):
            permissions.restrict()

    def take_over(self, unit: str) -> None:
        """An adopted service now runs from Slipway's own files."""
        if adopted := self.ledger.get("adopted"):
            adopted["units"] = [name for name in adopted["units"] if name != unit]

    def write(self, files: Sequence[calls.FileSpec]) -> None:
        self.claim([file["path"] for file in files])
        for name in (layout.CA, layout.ETCD_CA):
            for file in (file for file in files if file["path"] == f"{layout.KUBERNETES_DIR}/{name}"):
                self.know_cas(name, convergence.certificate_digests((disk.read(file["path"]) or "") + file["content"]))
        for file in filter(disk.differs, files):
            disk.write(file["path"], file["content"], file["mode"])
            self.did("write", file["path"])

    def remove(self, paths: Sequence[str]) -> None:
        for path in filter(os.path.lexists, paths):
            disk.remove(path)
            self.did("remove", path)
        if owned := set(paths) & set(self.ledger["files"]):
            self._removed |= owned
            self.ledger["files"] = sorted(set(self.ledger["files"]) - set(paths))
            self.save()

    def put_back(self, saved: dict[str, Any]) -> list[str]:
        """Undo `write` and `remove` by a `disk.snapshot`. Return the files that are not back."""
        missing = disk.restore(saved)
        gone = {path for path in saved if not os.path.lexists(path)}
        self.ledger["files"] = sorted({*self.ledger["files"], *self._removed} - gone)
        try:
            self.save()
        except OSError as error:
            missing.append(f"{layout.LEDGER} ({error.strerror})")
        return missing


def rollback_outcome(missing: Sequence[str], running: Sequence[str] = ()) -> str:
    ran = f", and {', '.join(running)} ran again with them" if running else ""
    if missing:
        return f"Not back: {'; '.join(missing)}. The other old files are back{ran}."
    return f"The old files are back{ran}."
