"""Parsers for the settings that say where things come from: addresses, registries, versions and checksums."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlsplit

from ..base.problems import Invalid, did_you_mean, prefixed
from . import kinds, values, x509

# containerd's name for every registry that has no entry of its own.
ANY_REGISTRY = "_default"
_BINARIES = ("containerd", "runc", "cri-o", "cni-plugins", "crictl", "helm")
_VERSION = r"v?[0-9]+\.[0-9]+\.[0-9]+"
_CHECKSUM_KEY = re.compile(
    rf"(kubeadm|kubelet|kubectl|{'|'.join(_BINARIES)})/{_VERSION}/(amd64|arm64)"
    rf"|(calico|flannel|cilium|metrics-server|metallb|local-path)/{_VERSION}"
)
# Docker Hub as `docker login` and containerd spell it. Image names know it only as docker.io.
_DOCKER_HUB = r"^(index|registry-1)\.docker\.io(/v1)?$"


@dataclass(frozen=True)
class Registry:
    # Each a registry, perhaps with a path below which the images lie.
    mirrors: tuple[str, ...] = ()
    username: str = ""
    password: str = field(default="", repr=False)
    skip_verify: bool = False
    plain_http: bool = False


def registry_name(host: str) -> str:
    return re.sub(_DOCKER_HUB, "docker.io", host)


def is_url(location: str) -> bool:
    return bool(re.match(r"https?://", location, re.IGNORECASE))


def is_plain_http(location: str | None) -> bool:
    return (location or "").lower().startswith("http:")


def public(location: str) -> str:
    """An address as it may be shown: a password or a signature can be in its user or its query."""
    return re.sub(r"//[^/]*@", "//", location).partition("?")[0] if is_url(location) else location


def below(base: str, path: str) -> str:
    parts = urlsplit(base)
    return parts._replace(path=f"{parts.path}/{quote(path)}").geturl()


def url(value: Any) -> str:
    # A signature in the query may end in a slash of its own.
    base, mark, query = values.text(value).partition("?")
    text = base.rstrip("/") + mark + query
    try:
        parts = urlsplit(text)
        host = (parts.hostname or "").encode("idna")
        valid = is_url(text) and bool(host) and parts.port != 0 and not re.search(r"[\s'\"\\#]", text)
    except ValueError:
        valid = False
    if not valid:
        raise Invalid(
            "is not an address such as https://host.example.com:8443. Write special characters in a password as %XX."
        )
    # As Go reads it, which the runtime would otherwise pass over in silence.
    login = parts.netloc.rpartition("@")[0]
    if re.search(r"%(?![0-9a-fA-F]{2})", login + parts.path) or not re.fullmatch(
        r"[-\w.:~!$&()*+,;=%@]*", login, re.ASCII
    ):
        raise Invalid("has a character that an address cannot hold as it is. Write it as %XX, and % itself as %25.")
    return text


def proxy(value: Any) -> str:
    text = values.text(value)
    address = url(text if "://" in text else f"http://{text}")
    if urlsplit(address).path or urlsplit(address).query:
        raise Invalid("has more than a login, a host and a port. Write a / or ? in a password as %XX: %2F or %3F.")
    return address


def location(value: Any) -> str:
    text = values.text(value)
    return url(text) if is_url(text) else text.removeprefix("file://")


def registries(value: Any) -> dict[str, Registry]:
    by_host: dict[str, dict[str, Any]] = {}
    parsers = {
        "mirrors": lambda given: tuple(map(mirror, values.items(given))),
        "username": values.text,
        "password": _password,
        "skip_verify": values.boolean,
        "plain_http": values.boolean,
    }

    def enter(address: Any) -> tuple[str, dict[str, Any]]:
        text = values.text(address)
        if text == ANY_REGISTRY:
            return text, by_host.setdefault(text, {})
        host, slash, path = re.sub(r"(?i)^https?://", "", text).partition("/")
        # containerd's own files spell a mirror with the API's /v2, which is no part of an image's name.
        name = kinds.repository(host.lower() + re.sub(r"^/v2(?=/|$)", "", slash + path))
        name = registry_name(name)
        entry = by_host.setdefault(name.split("/")[0], {})
        if text.lower().startswith("http://"):
            entry["plain_http"] = True
        return name, entry

    def mirror(address: Any) -> str:
        try:
            return enter(address)[0]
        except Invalid as error:
            if "@" in str(address):
                raise Invalid(
                    "has a mirror with a login in its address. Give the mirror an entry of its own, with username and"
                    " password."
                ) from None
            raise Invalid(f"has a mirror that {error}") from None

    for address, given in values.mapping(value).items():
        with prefixed(f"holds {address.rpartition('@')[2]}, which"):
            name, entry = enter(address)
            if "/" in name:
                raise Invalid("has a path. Name the registry alone.")
            for option, content in values.mapping(given).items():
                if option not in parsers:
                    raise Invalid(
                        f"has the option {option}.{did_you_mean(option, parsers)} The options are {', '.join(parsers)}."
                    )
                if content is not None:
                    entry[option] = parsers[option](content)
            if name == ANY_REGISTRY and entry.keys() & {"username", "password", "plain_http"}:
                raise Invalid("takes only mirrors and skip_verify. Give a mirror's options in an entry of its own.")
            if bool(entry.get("username")) != bool(entry.get("password")):
                raise Invalid("needs both a username and a password.")
    return {name: Registry(**options) for name, options in sorted(by_host.items())}


def _password(value: Any) -> str:
    if not isinstance(value, str):
        raise Invalid("has a password that was not read as text. Put it in quotes.")
    # A vault or a file ends it with a line break.
    return value.rstrip("\r\n")


def program_versions(value: Any) -> dict[str, str]:
    versions = {}
    for name, version in values.pairs(value).items():
        if name not in _BINARIES:
            raise Invalid(f"names {name}.{did_you_mean(name, _BINARIES)} Choose from: {', '.join(_BINARIES)}.")
        left_out = name in ("crictl", "helm") and str(version).lower() in ("none", "false")
        try:
            versions[name] = "none" if left_out else str(kinds.release(version))
        except Invalid:
            raise Invalid(f"has {version} for {name}. Give all three parts of a version, such as 2.1.4.") from None
    if "containerd" in versions and kinds.release(versions["containerd"]) < (2, 1, 0):
        text = "asks for a containerd before 2.1. Install that yourself, and set slipway_runtime to host-containerd."
        raise Invalid(text)
    return versions


def checksums(value: Any) -> dict[str, str]:
    digests = {}
    for name, given in values.pairs(value).items():
        if not _CHECKSUM_KEY.fullmatch(name):
            raise Invalid(f"has the key {name}. Write program/version/architecture, such as runc/1.4.3/amd64.")
        with prefixed(f"has a checksum for {name} that"):
            digests[name.replace("/v", "/")] = sha256(given)
    return digests


def sha256(value: Any) -> str:
    """A whole line of `sha256sum` will do."""
    found = re.fullmatch(r"(?:sha256:)?([0-9a-f]{64})(\s+\S+)?", str(value).strip().lower())
    if not found:
        raise Invalid("is no SHA-256: that is 64 hexadecimal digits.")
    return found[1]


def architecture(value: Any) -> str:
    word = values.text(value).lower().removeprefix("linux/")
    return str(values.one_of("amd64", "arm64").parse({"x86_64": "amd64", "aarch64": "arm64"}.get(word, word)))


def certificates(value: Any) -> str:
    chain = x509.load_certificates(values.pem(value))
    if not chain:
        raise Invalid("holds no readable certificate.")
    if other := re.search(r"-----BEGIN ((?:TRUSTED |X509 )CERTIFICATE|PKCS7)-----", value):
        raise Invalid(f"has a block {other[1]}, which would be dropped. Convert it to plain certificates with openssl.")
    return "".join(map(x509.certificate_pem, chain))


CERTIFICATES = values.Kind("PEM text", certificates)
BYPASS = values.list_of("list", values.matching(r"[-\w.:/*\[\]]+", "is not a name, a domain, an address or a CIDR."))
URL = values.Kind("URL", url)
PROXY = values.Kind("URL", proxy)
LOCATION = values.Kind("path or URL", location)
REGISTRIES = values.Kind("mapping", registries, "raw")
PROGRAM_VERSIONS = values.Kind("mapping", program_versions, "raw")
SHA256 = values.Kind("SHA-256", sha256, may_be_blank=False)
CHECKSUMS = values.Kind("mapping", checksums, "raw")
ARCHITECTURES = values.list_of("list", architecture)


def relocated(reference: str, repository: str | None) -> str:
    return f"{repository}/{reference.split('/', 1)[1]}" if repository else reference
