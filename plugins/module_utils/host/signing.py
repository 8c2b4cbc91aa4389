"""Certificates that a master makes with no controller. kubeadm signs them, in a folder of their own."""

import json
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypedDict

from ..shared import layout
from ..shared.jobs import Signing
from . import disk, process
from .ledger import read_ledger

_API_VERSION = "kubeadm.k8s.io/v1beta4"


class Pair(TypedDict):
    certificate: str
    key: str


def read(stem: str) -> Pair:
    return {"certificate": disk.read(f"{stem}.crt") or "", "key": disk.read(f"{stem}.key") or ""}


@contextmanager
def _workplace(signing: Signing, pairs: Mapping[str, Pair], names: Sequence[str] = ()) -> Iterator[tuple[str, str]]:
    """A folder to sign in, which is in memory, and kubeadm's flag for it."""
    node = read_ledger()["node"]
    os.makedirs(layout.RUN_DIR, mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=layout.RUN_DIR) as folder:
        # With these given, kubeadm asks neither the network nor the runtime.
        init = {
            "kind": "InitConfiguration",
            "localAPIEndpoint": {"advertiseAddress": node["ips"][0]},
            "nodeRegistration": {"name": node["name"], "criSocket": f"unix://{layout.CONTAINERD_SOCKET}"},
        }
        cluster = {
            "kind": "ClusterConfiguration",
            "kubernetesVersion": process.run(layout.KUBEADM, "version", "--output=short").strip(),
            "certificatesDir": folder,
            "encryptionAlgorithm": signing["key_algorithm"],
            "certificateValidityPeriod": f"{signing['lifetime']}s",
            "caCertificateValidityPeriod": f"{max(signing['ca_lifetime'], signing['lifetime'])}s",
            "apiServer": {"certSANs": names},
        }
        documents = (json.dumps({"apiVersion": _API_VERSION, **document}) for document in (init, cluster))
        disk.write(f"{folder}/kubeadm.yaml", "\n---\n".join(documents), 0o600)
        for stem, pair in pairs.items():
            disk.write(f"{folder}/{stem}.crt", pair["certificate"], 0o600)
            disk.write(f"{folder}/{stem}.key", pair["key"], 0o600)
        yield folder, f"--config={folder}/kubeadm.yaml"


def renewed(certificate: str, authority: Pair, signing: Signing) -> Pair:
    """The certificate with a new key. kubeadm copies its names and usages from any file that is called apiserver."""
    pairs = {"ca": authority, "apiserver": Pair(certificate=certificate, key="")}
    with _workplace(signing, pairs) as (folder, config):
        process.run(layout.KUBEADM, "certs", "renew", "apiserver", config)
        return read(f"{folder}/apiserver")


def with_own_authority(names: Sequence[str], signing: Signing) -> tuple[Pair, Pair]:
    """A new CA, and a serving certificate from it."""
    with _workplace(signing, {}, names) as (folder, config):
        for phase in ("ca", "apiserver"):
            process.run(layout.KUBEADM, "init", "phase", "certs", phase, config)
        return read(f"{folder}/ca"), read(f"{folder}/apiserver")
