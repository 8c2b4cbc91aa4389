"""The three CAs and the service-account key: made once, and replaced only by a rotation."""

from collections.abc import Mapping
from datetime import datetime

from ..base.problems import Invalid, Refusal
from ..formats import x509
from ..settings.table import PREFIX, Settings

CLUSTER = "pki/ca"
FRONT_PROXY = "pki/front-proxy-ca"
ETCD = "pki/etcd/ca"
COMMON_NAMES = {CLUSTER: "kubernetes", FRONT_PROXY: "front-proxy-ca", ETCD: "etcd-ca"}


def names(settings: Settings) -> list[str]:
    """The CAs whose keys the cluster has."""
    return [name for name in COMMON_NAMES if not (name == ETCD and settings.etcd_endpoints)]


def load(certificates: str, key: str, labels: tuple[str, str], now: datetime) -> x509.Authority:
    """Of a chain, only the certificate of this key is taken: trusting its root would admit all that the root signs."""
    try:
        private = x509.load_key(key)
    except Invalid as error:
        raise Refusal(f"{labels[1]} {error}") from None
    chain = x509.load_certificates(certificates)
    ca = next((cert for cert in chain if x509.public_pem(cert) == x509.public_pem(private)), None)
    if ca is None:
        problem = f"does not belong to {labels[1]}" if chain else "holds no readable certificate"
        raise Refusal(f"{labels[0]} {problem}. Give the CA's certificate with its own key.")
    if not x509.can_sign(ca):
        raise Refusal(f"{labels[0]} is not a CA: it may not sign certificates. Give a root or an intermediate CA.")
    start, end = x509.validity(ca)
    if not start - x509.BACKDATING <= now < end:
        raise Refusal(
            f"{labels[0]} is valid only from {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} UTC. Only rotate.yml"
            " replaces a cluster's CA."
        )
    return x509.Authority(ca, private)


def user_ca(settings: Settings, current_pem: str, now: datetime, prefix: str = PREFIX) -> x509.Authority | None:
    if not (settings.ca_cert and settings.ca_key):
        return None
    ca = load(settings.ca_cert, settings.ca_key, (f"{prefix}ca_cert", f"{prefix}ca_key"), now)
    if current_pem and ca.certificate not in x509.load_certificates(current_pem):
        raise Refusal(
            f"{prefix}ca_cert is not the CA that the cluster has. Change to it with rotate.yml, remove the setting,"
            " or give the cluster's CA."
        )
    return ca


def complete(
    existing: Mapping[str, str], settings: Settings, now: datetime, prefix: str = PREFIX, suffix: str = ""
) -> dict[str, str]:
    """All shared files: the existing ones, and new ones where there are none. Each key comes before its certificate.

    `suffix` ends the names of new CAs.
    """
    files: dict[str, str] = {}
    users_ca = user_ca(settings, existing.get(f"{CLUSTER}.crt", ""), now, prefix)
    for name in names(settings):
        common_name = COMMON_NAMES[name] + suffix
        key = existing.get(f"{name}.key")
        certificate = existing.get(f"{name}.crt")
        if name == CLUSTER and users_ca and not (key and certificate):
            key = x509.key_pem(users_ca.key)
            certificate = certificate or x509.certificate_pem(users_ca.certificate)
        elif certificate is None:
            private = x509.new_key(settings.key_algorithm)
            profile = x509.Profile(common_name, sans=frozenset([common_name]))
            key = x509.key_pem(private)
            certificate = x509.certificate_pem(x509.issue(profile, private, None, now, settings.ca_lifetime))
        elif key is None:
            raise Refusal(
                f"{name}.crt exists without {name}.key, and a CA is never replaced. Put the key back from another"
                " master or a backup."
            )
        files |= {f"{name}.key": key, f"{name}.crt": certificate}
    return files | _service_account_pair(existing, settings)


def _service_account_pair(existing: Mapping[str, str], settings: Settings) -> dict[str, str]:
    key = existing.get("pki/sa.key")
    public = existing.get("pki/sa.pub")
    if key is None and public is not None:
        text = "pki/sa.pub exists without pki/sa.key, and a new key would void every pod's token. Put the key back."
        raise Refusal(text)
    key = x509.key_pem(x509.new_key(settings.key_algorithm)) if key is None else key
    try:
        return {"pki/sa.key": key, "pki/sa.pub": public or x509.public_pem(x509.load_key(key))}
    except Invalid as error:
        raise Refusal(f"pki/sa.key {error}") from None


def signer(files: Mapping[str, str], name: str, now: datetime) -> x509.Authority:
    return load(files[f"{name}.crt"], files[f"{name}.key"], (f"{name}.crt", f"{name}.key"), now)
