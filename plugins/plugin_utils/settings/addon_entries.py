"""The entries of slipway_addons: a manifest, a chart, or the name of one that is built in."""

import ipaddress
import itertools
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils.shared.version import Version
from ..base.problems import Invalid, did_you_mean, prefixed
from ..formats import addons, kinds, sources, values
from ..formats.values import Kind
from . import node_kinds

_COMPARISONS = {">=": operator.ge, "<=": operator.le, "==": operator.eq, "!=": operator.ne, ">": operator.gt}
_COMPARISONS |= {"<": operator.lt, "=": operator.eq, "": operator.eq}
_OF_ANY = ("name", "kubernetes", "state", "wait", "images", "omit_images")
_OF_CHART = ("repo", "version", "namespace", "values", "api_versions", "checksum")
OCI = "oci://"


@dataclass(frozen=True)
class Chart:
    # A path, a name in `repo`, or an OCI reference.
    source: str
    repo: str
    version: str
    namespace: str
    # The values, or the path of their file.
    values: dict[str, Any] | str = field(repr=False)
    api_versions: tuple[str, ...] = ()
    # The SHA-256 of its archive.
    checksum: str = ""

    @property
    def is_remote(self) -> bool:
        return bool(self.repo) or self.source.startswith(OCI)


@dataclass(frozen=True)
class Addon:
    name: str
    # The path of a file or a folder, or YAML text.
    manifest: str = ""
    patches: tuple[addons.Patch, ...] = ()
    versions: tuple[tuple[str, tuple[int, ...]], ...] = ()
    chart: Chart | None = None
    # The options of an add-on that is built in.
    options: dict[str, Any] = field(default_factory=dict)
    is_absent: bool = False
    waits: bool = True
    # For a bundle: beside those that its objects name, and not those. The latter may have no tag.
    images: tuple[str, ...] = ()
    omitted_images: tuple[str, ...] = ()

    @property
    def is_text(self) -> bool:
        return _is_text(self.manifest)

    def suits(self, version: Version) -> bool:
        """`<=1.33` takes in all of 1.33's patch releases."""
        return all(_COMPARISONS[sign](version[: len(bound)], bound) for sign, bound in self.versions)


def address_range(entry: str) -> tuple[Any, Any]:
    """The first and the last address of a CIDR or a range."""
    if "-" not in entry:
        network = ipaddress.ip_network(entry)
        return network[0], network[-1]
    first, last = map(ipaddress.ip_address, entry.split("-"))
    next(ipaddress.summarize_address_range(first, last))
    return first, last


def _addresses(value: Any) -> tuple[str, ...]:
    entries = values.items(re.sub(r"\s+-\s+", "-", str(value)) if isinstance(value, (str, list)) else value)
    for entry in map(str, entries):
        try:
            address_range(entry)
        except (ValueError, TypeError):
            raise Invalid(f"holds {entry:.100}. Write 192.0.2.224/28, or 192.0.2.240-192.0.2.250.") from None
    by_start = sorted(set(map(str, entries)), key=lambda entry: ipaddress.get_mixed_type_key(address_range(entry)[0]))
    for one, other in itertools.pairwise(by_start):
        end = address_range(one)[1]
        start = address_range(other)[0]
        if end.version == start.version and start <= end:
            raise Invalid(f"holds {one} and {other}, which overlap, and MetalLB refuses that. List each address once.")
    entries = list(dict.fromkeys(entries))
    return tuple(entry if re.search("[-/]", entry) else str(ipaddress.ip_network(entry)) for entry in entries)


# Each built-in add-on, with the parsers of its options.
BUILT_IN: dict[str, dict[str, Callable[[Any], Any]]] = {
    "metrics-server": {},
    "metallb": {"addresses": _addresses},
    "local-path": {"path": node_kinds.folder, "default": values.boolean},
    "node-local-dns": {"address": kinds.virtual_address},
}


def _is_text(manifest: str) -> bool:
    return "\n" in manifest or manifest.startswith("{")


def _versions(value: Any) -> Iterator[tuple[str, tuple[int, ...]]]:
    text = ",".join(map(values.text, value)) if isinstance(value, list) else values.text(value)
    for word in values.items(re.sub(r"([<>=])\s+", r"\1", text)):
        match = re.fullmatch(r"([<>]=?|==?|!=|)v?([0-9]+\.[0-9]+(\.[0-9]+)?)", word)
        if not match:
            raise Invalid(f'has {word} among its Kubernetes versions. Write conditions such as ">=1.32, <1.35".')
        yield match.group(1), tuple(map(int, match.group(2).split(".")))


def _key(entry: dict[str, Any], key: str, parse: Callable[[Any], Any], default: Any) -> Any:
    with prefixed(f"has a `{key}` that"):
        return default if entry.get(key, "") == "" else parse(entry[key])


def _image_or_repository(value: Any) -> str:
    image = kinds.image(value)
    return image if values.text(value).endswith(":latest") else image.removesuffix(":latest")


def _values(value: Any) -> dict[str, Any] | str:
    is_path = isinstance(value, str) and re.fullmatch(r"[^\n:{]+", value.strip())
    return values.text(value) if is_path else values.of_chart(value)


def _chart(entry: dict[str, Any], name: str, *, is_absent: bool) -> Chart:
    source, repo, version = (_key(entry, key, values.text, "") for key in ("chart", "repo", "version"))
    if repo.startswith(OCI):
        source = f"{repo.rstrip('/')}/{source}"
        repo = ""
    if tagged := re.fullmatch(rf"({OCI}.*/[^/:@]+):([^/]+)", source):
        if version not in ("", tagged[2]):
            raise Invalid(f"has the version {version}, and the tag {tagged[2]}. Keep one.")
        source, version = tagged.groups()
    if sources.is_url(source):
        raise Invalid("has an address for its chart. Give the repository in `repo`, and the chart's name in `chart`.")
    if repo and (source.startswith(OCI) or not re.fullmatch(r"\w[-\w.]*", source)):
        raise Invalid(f"has a `repo`, and {source} is no chart's name in it. Give the bare name, or remove `repo`.")
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9.]{0,51}[a-z0-9])?", name):
        raise Invalid("is no name for a release. Give a `name` of at most 53 small letters, digits and hyphens.")
    chart = Chart(
        source,
        repo and _key(entry, "repo", sources.url, ""),
        version,
        _key(entry, "namespace", kinds.namespace, "default"),
        _key(entry, "values", _values, {}),
        _key(entry, "api_versions", values.WORDS.parse, ()),
        _key(entry, "checksum", sources.sha256, ""),
    )
    if chart.is_remote and not is_absent and not re.fullmatch(r"v?\d+\.\d+\.\d+([-+][-+.\w]+)?", version):
        raise Invalid("needs one exact `version`, such as 1.2.3, so that it cannot change unseen.")
    return chart


def _record(value: Any) -> dict[str, Any]:
    """The keys that an entry may have depend on its sort."""
    given = {key for key in value if value[key] is not None} if isinstance(value, dict) else {"manifest"}
    if "chart" in given:
        return values.record(value, ("chart",), (*_OF_ANY, *_OF_CHART))
    name = str(value.get("name", "")).strip() if isinstance(value, dict) else ""
    if "manifest" not in given and (name in BUILT_IN or str(value.get("state")).strip().lower() == "absent"):
        return values.record(value, ("name",), (*_OF_ANY[1:], "patches", *BUILT_IN.get(name, ())))
    if given <= {*_OF_ANY, "patches"} and name:
        raise Invalid(
            f"holds {name}, which has no manifest and no chart.{did_you_mean(name, BUILT_IN)} Add one, or name one of"
            f" {', '.join(BUILT_IN)}."
        )
    return values.record(value, ("manifest",), (*_OF_ANY, "patches", "chart"))


def one(value: Any, name: str = "") -> Addon:
    """A bare path will do, and the file gives the name."""
    entry = _record({"manifest": value} if isinstance(value, str) else value)
    if not isinstance(entry.get("manifest", ""), str):
        raise Invalid("has a manifest that is neither a path nor YAML text. For objects, use the filter to_yaml.")
    manifest = values.trimmed(entry.get("manifest", ""))
    last = str(entry.get("chart", manifest)).strip().rstrip("/").rpartition("/")[2]
    ending = r"(:.*|(-v?\d+\.\d+\..*)?\.tgz)$" if "chart" in entry else r"\.(ya?ml|json)$"
    name = name or values.text(entry.get("name", "" if _is_text(manifest) else re.sub(ending, "", last)))
    if not re.fullmatch(r"[A-Za-z0-9][-\w.]{0,62}", name, re.ASCII):
        raise Invalid(f"has an add-on named {name!r}. Give it a `name` of letters, digits, hyphens and dots.")
    with prefixed(f"holds {name}, which"):
        addon = Addon(
            name,
            manifest,
            tuple(map(addons.patch, values.documents(entry.get("patches", [])))),
            tuple(_versions(entry.get("kubernetes", ""))),
            options={key: _key(entry, key, parse, None) for key, parse in BUILT_IN.get(name, {}).items()},
            is_absent=_key(entry, "state", values.one_of("present", "absent").parse, "") == "absent",
            waits=_key(entry, "wait", values.boolean, True),
            images=_key(entry, "images", kinds.IMAGES.parse, ()),
            omitted_images=_key(entry, "omit_images", values.list_of("list", _image_or_repository).parse, ()),
        )
        return replace(addon, chart=_chart(entry, name, is_absent=addon.is_absent)) if "chart" in entry else addon


def _parse(value: Any) -> tuple[Addon, ...]:
    if isinstance(value, str):
        value = values.documents(value) if re.match(r"\s*([-\[{]|\w+:\s)", value) else value.split(",")
    return tuple(one(entry) for entry in (value if isinstance(value, list) else [value]) if entry)


def _cloud(value: Any) -> Addon:
    entry = {"manifest": value} if isinstance(value, str) else value
    return one(values.record(entry, ("manifest",), ("name", "patches", "kubernetes", "images", "omit_images")), "cloud")


ADDONS = Kind("list", _parse, "raw")
CLOUD_MANIFEST = Kind("path or mapping", _cloud, "raw")
