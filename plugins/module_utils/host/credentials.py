"""The certificates and kubeconfigs in a Kubernetes folder."""

import base64
import binascii
import glob
import os
import re
import ssl

from ..shared import convergence, layout
from ..shared.state import Credential
from . import disk, web


def parse_kubeconfig(text: str) -> dict[str, str]:
    """Read a kubeconfig of one cluster and one user, as kubeadm and Slipway write it. Hosts have no YAML parser."""

    def field(name: str) -> str:
        match = re.search(rf"^[\s-]*{name}: *(\S+)", text, re.MULTILINE)
        return match.group(1).strip("'\"") if match else ""

    def pem(name: str) -> str:
        try:
            return base64.b64decode(field(f"{name}-data")).decode() or disk.read(field(name)) or ""
        except (binascii.Error, UnicodeDecodeError):
            return ""

    return {
        "server": field("server"),
        "ca": pem("certificate-authority"),
        "certificate": pem("client-certificate"),
        "key": pem("client-key"),
        "key_file": field("client-key"),
    }


def public_view(folder: str) -> dict[str, Credential]:
    """What is needed to decide which credentials to reissue, with no private key in it."""
    view: dict[str, Credential] = {}
    for path in glob.glob(f"{glob.escape(folder)}/pki/**/*.crt", recursive=True):
        stem = path.removesuffix(".crt")
        view[os.path.relpath(stem, folder)] = _public(disk.read(path) or "", disk.read(f"{stem}.key") or "")
    for path in glob.glob(f"{glob.escape(folder)}/*.conf"):
        config = parse_kubeconfig(disk.read(path) or "")
        entry = view[os.path.basename(path)] = _public(config["certificate"], config["key"])
        entry["server"] = config["server"]
        entry["ca"] = certificates_in(config["ca"])
        entry["rotates"] = bool(config["key_file"])
    return view


def ca_digest() -> str:
    text = disk.read(f"{layout.PKI_DIR}/ca.crt")
    return convergence.digest("".join(text.split())) if text else ""


def authority_digests(folder: str) -> dict[str, str]:
    return {name: convergence.digest(content) for name, content in authorities(folder).items()}


def authorities(folder: str) -> dict[str, str]:
    """The files that all masters share, private keys included."""
    contents = {name: disk.read(f"{folder}/{name}") for name in layout.SHARED_FILES}
    return {name: content for name, content in contents.items() if content is not None}


def encryption_providers(path: str) -> list[str]:
    """An adopted cluster's file is YAML, for which hosts have no parser."""
    text = re.sub(r"(?m)(^|\s)#.*", "", disk.read(path) or "")
    return re.findall(r"\b(identity|aescbc|aesgcm|secretbox|kms)[\"']?\s*:", text)


def certificates_in(text: str) -> str:
    return "".join(convergence.CERTIFICATE.findall(text))


def _public(certificate: str, key: str) -> Credential:
    try:
        web.tls(identity=f"{certificate}\n{key}")
        has_key = True
    except ssl.SSLError:
        has_key = False
    return {"certificate": certificates_in(certificate), "has_key": has_key}
