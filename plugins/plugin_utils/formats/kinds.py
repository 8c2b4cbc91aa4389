"""Parsers for the values that are particular to Kubernetes: versions, CIDRs, names, labels, taints and images."""

import functools
import ipaddress
import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from ...module_utils.shared import layout
from ...module_utils.shared.version import Version
from ..base.problems import Invalid, prefixed
from . import values
from .values import Kind

CIDR = ipaddress.IPv4Network | ipaddress.IPv6Network
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
_DNS_NAME = rf"{_DNS_LABEL}(\.{_DNS_LABEL})*"
_LABEL_WORD = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_REGISTRY = r"(\[[0-9a-f:]+\]|[a-z0-9][-a-z0-9.]*)(:[0-9]+)?"
_IMAGE_PATH = r"(/[a-z0-9][-a-z0-9._]*)"
_KEY_FILE = re.compile(
    r"(super-admin|admin|kubelet|scheduler|controller-manager)\.conf|pki/((etcd/|apiserver|front-proxy).*\.crt|.*\.key)"
)
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")


class Endpoint(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return layout.host_port(self.host, self.port)


class Taint(NamedTuple):
    key: str
    value: str
    effect: str

    def as_object(self) -> dict[str, str]:
        return {name: part for name, part in self._asdict().items() if part}


def release(value: Any) -> Version:
    if isinstance(value, float):
        raise Invalid('was read as a number, which turns 1.30 into 1.3. Quote it and give all three parts: "1.36.4".')
    if not re.fullmatch(r"[vV]?[0-9]+\.[0-9]+\.[0-9]+", values.text(value)):
        raise Invalid("is not a version. Give all three parts, such as 1.36.4 or v1.36.4.")
    return Version.of(values.text(value))


def kubernetes_version(value: Any) -> Version:
    version = release(value)
    if version.major != 1 or version.minor < 31:
        raise Invalid("is not supported. Choose Kubernetes 1.31 or later.")
    return version


@functools.cache
def as_ip(value: str) -> str | None:
    """The address in its one canonical spelling, or None if `value` is not an address."""
    if "%" in value:  # A zone means nothing to another host, and a certificate cannot hold one.
        return None
    try:
        return str(ipaddress.ip_address(value.removeprefix("[").removesuffix("]")))
    except ValueError:
        return None


def family(address: object) -> int:
    return 6 if ":" in str(address) else 4


def is_node_address(ip: str) -> bool:
    address = ipaddress.ip_address(ip)
    return not (address.is_loopback or address.is_unspecified or address.is_multicast or address.is_link_local)


def node_address(value: Any) -> str:
    ip = as_ip(values.text(value))
    if ip is None:
        raise Invalid("is not an IP address. Give the bare address, with no name, port or prefix length.")
    if not is_node_address(ip):
        raise Invalid("cannot be reached from other hosts. Give an address on their network.")
    return ip


def cidr(value: Any) -> CIDR:
    text = values.text(value)
    try:
        interface = ipaddress.ip_interface(text if "/" in text else "")
    except ValueError:
        raise Invalid("is not a CIDR such as 10.244.0.0/16 or fd00:10::/56.") from None
    if interface.ip != interface.network.network_address:
        raise Invalid(f"does not start at the start of its network. Did you mean {interface.network}?")
    return interface.network


def _source(value: Any) -> CIDR:
    address = as_ip(values.text(value))
    return ipaddress.ip_network(address) if address else cidr(value)


SOURCES = values.list_of("list", _source)


def one_for_each_family(kind: Kind) -> Kind:
    def parse(value: Any) -> tuple[Any, ...]:
        parsed: tuple[Any, ...] = kind.parse(value)
        if not parsed or len({family(entry) for entry in parsed}) != len(parsed):
            raise Invalid("must hold one entry, or one for IPv4 and one for IPv6.")
        return parsed

    return Kind(kind.name, parse, "raw")


def dns_name(value: Any) -> str:
    name = values.text(value).lower().removesuffix(".")
    if not re.fullmatch(_DNS_NAME, name) or len(name) > 253:
        raise Invalid("is not a DNS name. Use letters, digits, hyphens and dots.")
    return name


def node_name(value: Any) -> str:
    if len(values.text(value).removesuffix(".")) > 63:
        raise Invalid("is longer than the 63 characters that a node's hostname label can hold.")
    return dns_name(value)


def san(value: Any) -> str:
    name = values.text(value)
    if ip := as_ip(name):
        return ip
    if re.fullmatch(r"[0-9.]+", name) or re.search(r"[:/]", name):
        raise Invalid("is not a valid address or name. Give it with no scheme, port or prefix length.")
    return "*." + dns_name(name[2:]) if name.startswith("*.") else dns_name(name)


def endpoint(value: Any) -> Endpoint:
    text = re.sub(r"(?i)^https://", "", values.text(value)).rstrip("/")
    host, _, port = (text, "", "") if as_ip(text) or ":" not in text else text.rpartition(":")
    mistyped_ip = re.fullmatch(r"[0-9.]+", host) and not as_ip(host)
    if mistyped_ip or not re.fullmatch(r"[0-9]{0,5}", port) or not 0 < int(port or 1) < 65536:
        raise Invalid("is not host[:port].")
    return Endpoint(as_ip(host) or dns_name(host), int(port or layout.API_PORT))


def typed_endpoint(value: Any) -> Endpoint:
    """Without brackets, an IPv6 address and a port read as a longer address."""
    bare = values.text(value).rstrip("/").rpartition("://")[2]
    head, _, last = bare.rpartition(":")
    if "[" not in bare and as_ip(bare) and as_ip(head) and re.fullmatch(r"443|[1-9][0-9]{3}", last):
        raise Invalid(f"may end in a port. Write the address in brackets: [{head}]:{last}, or [{bare}].")
    return endpoint(value)


def etcd_url(value: Any) -> str:
    url = values.text(value).rstrip("/")
    scheme, _, rest = url.rpartition("://")
    if scheme.lower() not in ("", "http", "https"):
        raise Invalid("is not an address such as https://etcd.example.com:2379.")
    host, port = typed_endpoint(rest)
    return f"{scheme.lower() or 'https'}://{Endpoint(host, port if rest.endswith(f':{port}') else 2379)}"


def secure_etcd_url(value: Any) -> str:
    if etcd_url(value).startswith("http:"):
        raise Invalid("has no TLS, and etcd holds every Secret. Give an https:// address.")
    return etcd_url(value)


def master_files(value: Any) -> dict[str, str]:
    files = {}
    for given, content in values.mapping(value).items():
        with prefixed(f"has {given}, which"):
            files[values.text(given)] = values.file_text(content)
    own = (layout.MANIFESTS_DIR, layout.CONFIG_DIR, layout.STATE_DIR, layout.ETCD_DIR, layout.KUBELET_DIR)
    for path, text in files.items():
        name = path.removeprefix(f"{layout.KUBERNETES_DIR}/")
        if not path.startswith("/") or posixpath.normpath(path) != path:
            raise Invalid(f"has the path {path}. Give a whole one, such as /etc/kubernetes/scheduler.yaml.")
        if (
            path.startswith(tuple(f"{folder}/" for folder in own))
            or name in layout.SHARED_FILES
            or _KEY_FILE.fullmatch(name)
        ):
            raise Invalid(f"has the path {path}, which Slipway or kubeadm writes. Choose another.")
        if "PRIVATE KEY-----" in text:
            raise Invalid(f"has a private key in {path}, and these files are not secret. Copy it with a task of yours.")
    return files


def virtual_address(value: Any) -> str:
    ip = as_ip(values.text(value))
    if ip is None or not (is_node_address(ip) or ip.startswith("169.254.")):
        text = "is not an address that a node can route. Give a bare one that nothing uses, such as 169.254.97.2."
        raise Invalid(text)
    return ip


cluster_name = values.matching(_LABEL_WORD, "must be at most 63 letters, digits, hyphens, dots and underscores.")
namespace = values.matching(
    _DNS_LABEL, "must be at most 63 lower-case letters, digits and hyphens, with no hyphen at either end."
)
# An issuer is kept to the letter: a token must name the same, down to a last slash.
issuer = values.matching(
    r"https://[^\s/?#@]+(/[^\s?#]*)?", "is not an issuer. Give an https:// address with no login or query."
)


def _check_label(key: str, value: str) -> None:
    if not re.fullmatch(rf"({_DNS_NAME}/)?{_LABEL_WORD}", key):
        raise Invalid(f"has the key {key!r}, which Kubernetes refuses. Use a name such as example.com/tier.")
    if value and not re.fullmatch(_LABEL_WORD, value):
        text = f"has the value {value!r}, which Kubernetes refuses. Use up to 63 letters, digits and -_. inside."
        raise Invalid(text)


def labels(value: Any) -> dict[str, str]:
    parsed = {}
    for key, entry in values.pairs(value).items():
        if isinstance(entry, float):
            raise Invalid(f"has a number for {key}, which loses zeros: 1.30 becomes 1.3. Put it in quotes.")
        parsed[key] = values.flag_value(entry)
        _check_label(key, parsed[key])
    return parsed


def taint(value: Any) -> Taint:
    if isinstance(value, dict) and set(value) <= set(Taint._fields):
        if isinstance(value.get("value"), float):
            raise Invalid("has a number as its value, which loses zeros: 1.30 becomes 1.3. Put it in quotes.")
        key, content, effect = (values.flag_value(value.get(part)) for part in Taint._fields)
    else:
        pair, _, effect = str(value).rpartition(":")
        key, _, content = pair.partition("=")
    known = next((name for name in _EFFECTS if name.lower() == effect.lower()), None)
    if not known or not key:
        raise Invalid(f"is not key=value:Effect, where the effect is one of {', '.join(_EFFECTS)}.")
    _check_label(key, content)
    return Taint(key, content, known)


def taints(value: Any) -> tuple[Taint, ...]:
    parsed: tuple[Taint, ...] = values.list_of("", taint).parse(value)
    if len({(entry.key, entry.effect) for entry in parsed}) != len(parsed):
        raise Invalid("gives one key and effect two values. Keep one.")
    return parsed


def refuse_lost_zeros(given: dict[str, Any]) -> None:
    if numbers := [name for name, entry in given.items() if isinstance(entry, float) and "version" in name]:
        raise Invalid(f"has a number for {numbers[0]}, which loses zeros: 1.30 becomes 1.3. Put it in quotes.")


def flag_name(given: Any) -> str:
    name = str(given).strip().lstrip("-")
    if not re.fullmatch(r"[A-Za-z0-9][-\w.]*", name, re.ASCII):
        raise Invalid(f"has the flag {name!r:.100}, which is no flag's name. Give the name and the value apart.")
    return name


def flags(value: Any) -> dict[str, str]:
    """Command-line flags, with or without their dashes. Commas belong to the values."""
    entries = value.split() if isinstance(value, str) and re.match(r"\s*[-\w]+=", value) else value
    if isinstance(entries, list):
        values.check_size(entries)
        if not all(isinstance(entry, str) and "=" in entry for entry in entries):
            raise Invalid("must be a mapping, or a list of name=value.")
        _refuse_repeated(entry.partition("=")[0].lstrip("-") for entry in entries)
        entries = dict(entry.split("=", 1) for entry in entries)
    given = values.mapping(entries)
    refuse_lost_zeros(given)
    _refuse_repeated(map(flag_name, given))
    return {flag_name(name): values.flag_value(entry) for name, entry in given.items()}


def _refuse_repeated(names: Iterable[str]) -> None:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise Invalid(f"gives {twice[0]} twice. To repeat a flag, list it under extraArgs in a kubeadm patch.")


def repository(value: Any) -> str:
    name = values.text(value).removeprefix("https://").rstrip("/")
    if not re.fullmatch(rf"{_REGISTRY}{_IMAGE_PATH}*", name) or not _is_registry(name.split("/")[0]):
        raise Invalid("is not a registry such as registry.example.com or registry.example.com:5000/mirror.")
    return name


def _is_registry(first_part: str) -> bool:
    return "." in first_part or ":" in first_part or first_part == "localhost"


def image(value: Any) -> str:
    """The full name, as the runtime stores it: `nginx` is docker.io/library/nginx:latest."""
    name, at, digest = values.text(value).partition("@")
    if "/" not in name or not _is_registry(name.split("/")[0]):
        name = f"docker.io/{name}"
    if name.startswith("docker.io/") and name.count("/") == 1:
        name = name.replace("/", "/library/")
    if not at and ":" not in name.rsplit("/", 1)[1]:
        name += ":latest"
    if not re.fullmatch(rf"{_REGISTRY}{_IMAGE_PATH}+(:\w[-\w.]*)?(@sha256:[0-9a-f]{{64}})?", name + at + digest):
        raise Invalid("is not an image name such as registry.example.com/team/app:1.2.")
    # The runtime looks an image with a digest up by the digest alone.
    return re.sub(r":\w[-\w.]*$", "", name) + at + digest if at else name


def without_tag(reference: str) -> str:
    return re.sub(r"(:\w[-\w.]*|@.*)$", "", reference)


def etcd_tag(value: Any) -> str:
    match = re.fullmatch(r"v?(3\.[0-9]+\.[0-9]+)(-[0-9]+)?", values.text(value))
    if not match:
        raise Invalid("is not an etcd version such as 3.6.11-0.")
    return match.group(1) + (match.group(2) or "-0")


KUBERNETES_VERSION = Kind("version", kubernetes_version)
CIDRS = one_for_each_family(values.list_of("one or two CIDRs", cidr))
NODE_ADDRESSES = one_for_each_family(values.list_of("one or two addresses", node_address))
ADDRESS = Kind("address", node_address)
VIRTUAL_ADDRESS = Kind("address", virtual_address)
ENDPOINT = Kind("host[:port]", typed_endpoint)
ISSUER = Kind("URL", issuer)
NAMESPACES = values.list_of("list", namespace)
DNS_NAME = Kind("DNS name", dns_name)
NODE_NAME = Kind("DNS name", node_name)
CLUSTER_NAME = Kind("name", cluster_name)
SANS = values.list_of("list", san)
LABELS = Kind("mapping", labels, "raw")
TAINTS = Kind("list", taints, "raw")
FLAGS = Kind("mapping", flags, "raw")
REPOSITORY = Kind("registry", repository)
IMAGE = Kind("image", image)
IMAGES = values.list_of("list", image)
ETCD_ENDPOINTS = values.list_of("list", secure_etcd_url)
MASTER_FILES = Kind("mapping", master_files, "raw")
ETCD_TAG = Kind("version", etcd_tag)
