"""Keys and certificates, shaped as kubeadm shapes them."""

import hashlib
import ipaddress
import re
import warnings
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from ..base.problems import Invalid
from . import kinds

Key = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey
Certificate = x509.Certificate
# A host's clock may be this far behind the controller's.
BACKDATING = timedelta(minutes=5)
_USAGES = {"server": ExtendedKeyUsageOID.SERVER_AUTH, "client": ExtendedKeyUsageOID.CLIENT_AUTH}
_PEM = serialization.Encoding.PEM
_PUBLIC = serialization.PublicFormat.SubjectPublicKeyInfo


@dataclass(frozen=True)
class Profile:
    """Whom a certificate is for, and for what."""

    common_name: str
    organisations: frozenset[str] = frozenset()
    usages: frozenset[str] = frozenset()
    sans: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Authority:
    certificate: Certificate
    key: Key


def new_key(algorithm: str) -> Key:
    if algorithm == "ECDSA-P256":
        return ec.generate_private_key(ec.SECP256R1())
    return rsa.generate_private_key(65537, int(algorithm.removeprefix("RSA-")))


def algorithm_of(certificate: Certificate) -> str:
    key = certificate.public_key()
    if isinstance(key, ec.EllipticCurvePublicKey):
        return f"ECDSA-P{key.curve.key_size}"
    return f"RSA-{key.key_size}" if isinstance(key, rsa.RSAPublicKey) else "other"


def key_pem(key: Key) -> str:
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return key.private_bytes(_PEM, form, serialization.NoEncryption()).decode()


def public_pem(holder: Key | Certificate) -> str:
    return holder.public_key().public_bytes(_PEM, _PUBLIC).decode()


def certificate_pem(certificate: Certificate) -> str:
    return certificate.public_bytes(_PEM).decode()


def load_key(pem: str) -> Key:
    try:
        key = serialization.load_pem_private_key(pem.encode(), None)
    except TypeError:
        raise Invalid("is encrypted. Decrypt it, and keep it in an Ansible vault.") from None
    except (ValueError, UnsupportedAlgorithm):
        raise Invalid("is not a private key in PEM form.") from None
    if not isinstance(key, Key):
        raise Invalid("is neither an RSA nor an ECDSA key, which are what Kubernetes signs with.")
    return key


def load_certificates(pem: str) -> list[Certificate]:
    """Every certificate in the text; none if any is damaged."""
    blocks = re.findall(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", pem, re.DOTALL)
    try:
        return [x509.load_pem_x509_certificate(block.encode()) for block in blocks]
    except (ValueError, x509.InvalidVersion):
        return []


def without_keys(pem: str) -> str:
    return re.sub(r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*KEY-----|\Z)", "", pem, flags=re.DOTALL)


def pin(certificate: Certificate) -> str:
    """The hash with which a joining node recognises the CA."""
    der = certificate.public_key().public_bytes(serialization.Encoding.DER, _PUBLIC)
    return f"sha256:{hashlib.sha256(der).hexdigest()}"


def validity(certificate: Certificate) -> tuple[datetime, datetime]:
    return certificate.not_valid_before_utc, certificate.not_valid_after_utc


def _extension(certificate: Certificate | x509.CertificateSigningRequest, kind: type) -> Any:
    return next((each.value for each in certificate.extensions if isinstance(each.value, kind)), None)


def can_sign(certificate: Certificate) -> bool:
    constraints = _extension(certificate, x509.BasicConstraints)
    usage = _extension(certificate, x509.KeyUsage)
    return bool(constraints and constraints.ca and (usage is None or usage.key_cert_sign))


def is_signed_by(certificate: Certificate, issuer: Certificate) -> bool:
    try:
        key = issuer.public_key()
        digest = certificate.signature_hash_algorithm
        if digest and isinstance(key, rsa.RSAPublicKey):
            key.verify(certificate.signature, certificate.tbs_certificate_bytes, padding.PKCS1v15(), digest)
        elif digest and isinstance(key, ec.EllipticCurvePublicKey):
            key.verify(certificate.signature, certificate.tbs_certificate_bytes, ec.ECDSA(digest))
        else:
            return False
    except (InvalidSignature, UnsupportedAlgorithm, ValueError):
        return False
    return certificate.issuer == issuer.subject


def requested(pem: str) -> Profile | None:
    try:
        return profile_of(x509.load_pem_x509_csr(pem.encode()))
    except ValueError:
        return None


def profile_of(certificate: Certificate | x509.CertificateSigningRequest) -> Profile:
    usages = _extension(certificate, x509.ExtendedKeyUsage) or ()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # See _name on long names.
        subject = certificate.subject
    return Profile(
        "".join(str(part.value) for part in subject.get_attributes_for_oid(NameOID.COMMON_NAME)),
        frozenset(str(part.value) for part in subject.get_attributes_for_oid(NameOID.ORGANIZATION_NAME)),
        frozenset(word for word, oid in _USAGES.items() if oid in usages),
        frozenset(str(name.value) for name in _extension(certificate, x509.SubjectAlternativeName) or ()),
    )


def _name(profile: Profile) -> x509.Name:
    attributes = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, name) for name in sorted(profile.organisations)]
    # "system:node:" and a long node name pass X.509's 64 characters. Kubernetes needs the whole name.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return x509.Name([*attributes, x509.NameAttribute(NameOID.COMMON_NAME, profile.common_name, _validate=False)])


def may_sign_cas(certificate: Certificate) -> bool:
    constraints = _extension(certificate, x509.BasicConstraints)
    return constraints is None or constraints.path_length != 0


def cross_signed(ca: Certificate, issuer: Authority, now: datetime) -> Certificate:
    """The same CA as another vouches for it. Sent along with a leaf, it serves clients that trust only that other."""
    builder = (
        x509.CertificateBuilder()
        .subject_name(ca.subject)
        .issuer_name(issuer.certificate.subject)
        .public_key(ca.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - BACKDATING)
        .not_valid_after(min(validity(ca)[1], validity(issuer.certificate)[1]))
    )
    for extension in ca.extensions:
        if isinstance(extension.value, (x509.BasicConstraints, x509.KeyUsage, x509.SubjectKeyIdentifier)):
            builder = builder.add_extension(extension.value, extension.critical)
    for identifier in _identifiers_of(issuer.certificate):
        builder = builder.add_extension(identifier, critical=False)
    return builder.sign(issuer.key, hashes.SHA256())


def _identifiers_of(issuer: Certificate) -> list[x509.ExtensionType]:
    own = (each.value for each in issuer.extensions if isinstance(each.value, x509.SubjectKeyIdentifier))
    return list(map(x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier, own))


def issue(profile: Profile, key: Key, issuer: Authority | None, now: datetime, lifetime: timedelta) -> Certificate:
    """With no issuer, the certificate is a self-signed CA."""
    is_ca = issuer is None
    # Signing, encipherment, and certificates.
    usage = x509.KeyUsage(True, False, True, False, False, is_ca, False, False, False)
    builder = (
        x509.CertificateBuilder()
        .subject_name(_name(profile))
        .issuer_name(issuer.certificate.subject if issuer else _name(profile))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - BACKDATING)
        .not_valid_after(min(now + lifetime, validity(issuer.certificate)[1]) if issuer else now + lifetime)
        .add_extension(usage, critical=True)
        .add_extension(x509.BasicConstraints(is_ca, None), critical=True)
    )
    extensions: list[x509.ExtensionType] = []
    if profile.usages:
        extensions.append(x509.ExtendedKeyUsage([oid for word, oid in _USAGES.items() if word in profile.usages]))
    if profile.sans:
        names = [
            x509.IPAddress(ipaddress.ip_address(san)) if kinds.as_ip(san) else x509.DNSName(san)
            for san in sorted(profile.sans)
        ]
        extensions.append(x509.SubjectAlternativeName(names))
    if issuer is None:
        extensions.append(x509.SubjectKeyIdentifier.from_public_key(key.public_key()))
    else:
        extensions += _identifiers_of(issuer.certificate)
    for extension in extensions:
        builder = builder.add_extension(extension, critical=False)
    return builder.sign(issuer.key if issuer else key, hashes.SHA256())
