"""Whether one side of a TLS connection accepts the other, by the real certificates."""

import base64
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID


class Client(NamedTuple):
    """Without `ca` it takes any server, and without `identity` it is anonymous."""

    ca: str = ""
    identity: str = ""
    server_name: str = ""

    def accepts(self, certificate, host):
        return not self.ca or (vouches(self.ca, certificate) and (self.server_name or host) in _names(certificate))


@cache
def _certificates(text):
    return x509.load_pem_x509_certificates(text.encode()) if "BEGIN CERTIFICATE" in text else []


@cache
def _key(text):
    pem = re.search(r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?END [A-Z ]*-----", text, re.DOTALL)
    return pem and serialization.load_pem_private_key(pem[0].encode(), None)


def _is_issued_by(certificate, issuer):
    with suppress(ValueError, TypeError, InvalidSignature):
        certificate.verify_directly_issued_by(issuer)
        return True
    return False


@cache
def vouches(cas, chain):
    """`chain` is a certificate, and any that lead from it to a CA."""
    anchors = _certificates(cas)
    leaf, *others = _certificates(chain) or [None]
    bridges = [other for other in others if any(_is_issued_by(other, ca) for ca in anchors)]
    return leaf is not None and any(_is_issued_by(leaf, ca) for ca in (*anchors, *bridges))


@cache
def _names(chain):
    extension = _certificates(chain)[0].extensions.get_extension_for_class(x509.SubjectAlternativeName)
    return {str(name.value) for name in extension.value}


@cache
def has_its_key(identity):
    return bool(_certificates(identity) and _key(identity)) and (
        _certificates(identity)[0].public_key() == _key(identity).public_key()
    )


@cache
def _value(kubeconfig, name):
    return "".join(re.findall(rf"(?m)^[\s-]*{name}: *(\S+)", kubeconfig)[:1])


def from_kubeconfig(text, read):
    """The server's address, and the client. `read` gives the text of a file that it names."""

    def pem(name):
        return base64.b64decode(_value(text, f"{name}-data")).decode() or read(_value(text, name))

    return _value(text, "server"), Client(pem("certificate-authority"), pem("client-certificate"))


def kubelet_identity(node, ca, ca_key):
    """As kube-controller-manager grants it to a kubelet that joins."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    issuer = next(each for each in _certificates(ca) if each.public_key() == _key(ca_key).public_key())
    subject = {NameOID.ORGANIZATION_NAME: "system:nodes", NameOID.COMMON_NAME: f"system:node:{node}"}
    certificate = (
        x509.CertificateBuilder()
        .subject_name(x509.Name([x509.NameAttribute(*pair) for pair in subject.items()]))
        .issuer_name(issuer.subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(minutes=5))
        .not_valid_after(now + timedelta(days=365))
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]), critical=False)
        .sign(_key(ca_key), hashes.SHA256())
    )
    encoding, form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    return (
        certificate.public_bytes(encoding) + key.private_bytes(encoding, form, serialization.NoEncryption())
    ).decode()
