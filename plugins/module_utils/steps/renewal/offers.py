"""A new certificate on its way from the master that signed it to the host that it is for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypedDict

from ...host import der, disk, signing
from ...host.ledger import Host
from ...shared import calls, convergence, jobs, layout
from .. import etcd_service


class Offer(TypedDict):
    certificate: str
    key: str
    # So a host takes none that a playbook has overtaken, or that a restore has brought back.
    replaces: str


def digest(certificate: str) -> str:
    """The digest of the first certificate, for a rotation may have left a chain."""
    return min(convergence.certificate_digests("".join(certificate.partition("-----END CERTIFICATE-----")[:2])))


def held(name: str) -> str:
    return disk.read(f"{layout.KUBERNETES_DIR}/{name}.crt") or ""


def make(certificate: str, authority: str, settings: jobs.Signing) -> Offer:
    """`authority` is the file of the CA's certificate, below /etc/kubernetes."""
    issuer = signing.read(f"{layout.KUBERNETES_DIR}/{authority.removesuffix('.crt')}")
    pair = signing.renewed(certificate, issuer, settings)
    return {"certificate": pair["certificate"], "key": pair["key"], "replaces": digest(certificate)}


def stands(offer: Offer | None, certificate: str, settings: jobs.Signing) -> bool:
    """Whether an earlier offer is still worth taking."""
    if offer is None or offer["replaces"] != digest(certificate):
        return False
    return not der.is_due(offer["certificate"], settings["lifetime"])


def fits(name: str, offer: Offer) -> bool:
    return bool(held(name)) and offer["replaces"] == digest(held(name))


def take(host: Host, offers: Mapping[str, Offer]) -> list[str]:
    """Return the names that were taken. Each key goes first, so that after a power cut the offer is still due."""
    taken = [name for name, offer in offers.items() if fits(name, offer)]
    files: list[calls.FileSpec] = []
    for name in taken:
        stem = f"{layout.KUBERNETES_DIR}/{name}"
        files.append({"path": f"{stem}.key", "content": offers[name]["key"], "mode": 0o600, "needs": None})
        files.append({"path": f"{stem}.crt", "content": offers[name]["certificate"], "mode": 0o644, "needs": None})
    etcd_service.share_certificates(host, files)
    host.write(files)
    for name in taken:
        print(f"Renewed {name}.")
    return taken
