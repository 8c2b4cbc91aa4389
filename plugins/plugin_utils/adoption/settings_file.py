"""The derived settings as a file of group variables, with no secret in it, and as the settings of a run."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from ..base import yaml_text
from ..base.problems import Finding
from ..model.inventory import Spec
from ..settings import reader
from ..settings.table import PREFIX, TABLE, Settings
from .derived import Derived

_HEAD = """\
# Written by adopt.yml from the running cluster, which these settings keep as it is. Put this file in group_vars/all.
# docs/migrate/adopt.md explains them. A setting with no value undoes one that the inventory had.
"""
# These shape what runs, so the cluster's own value counts even where that is the default.
_SHAPING = (
    *("node_prefix", "node_prefix_ipv6", "coredns", "corefile", "cilium_values", "kube_proxy_mode", "api_endpoint"),
    *("floating_address", "floating_router_id", "ipvs_address", "ipvs_name", "cert_sans", "key_algorithm"),
    *("cert_lifetime", "cloud_provider", "kubeadm_file", "api_server_args", "kubelet_config", "kube_proxy_config"),
    *("master_files", "image_repository", "etcd_version", "etcd_endpoints", "etcd_ca", "swap", "resolv_conf"),
    *(name for name in TABLE if name.startswith(("cni_", "oidc_", "pod_security")) or "_patches" in name),
)
_SECRET_NAME = re.compile(r".*(password|passwd|secret|token|[-_a-z]key|authorization|credentials?)", re.I)
_HARMLESS = re.compile(r"/.*|true|false|", re.I)
_LOGIN = re.compile(r"://[^/\s]+:[^/\s]+@")
_DEFAULTS = Settings()


def variables(settings: Derived, spec: Spec, adopting: Collection[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The cluster's variables and each host's, in the table's order, with None for what the inventory must not set."""

    def named(given: Mapping[str, Any], held: Settings, *, per_host: bool) -> dict[str, Any]:
        undone = {name for name in _SHAPING if getattr(held, name) != getattr(_DEFAULTS, name)}
        names = [name for name in TABLE if TABLE[name].per_host == per_host and (name in given or name in undone)]
        return {PREFIX + name: given.get(name) for name in names}

    own = {host: named(settings.own.get(host, {}), spec.settings[host], per_host=True) for host in adopting}
    common = named(settings.common, spec.common, per_host=False) if settings.common else {}
    return common, {host: entry for host, entry in own.items() if entry}


def in_force(spec: Spec, common: Mapping[str, Any], own: Mapping[str, Mapping[str, Any]]) -> Spec:
    """The spec of a run whose inventory has the file."""

    def parsed(host: str | None, given: Mapping[str, Any]) -> dict[str, Any]:
        read, complaints = reader.read(given)
        findings.extend(Finding(host, f"The cluster has what Slipway refuses: {text}") for text in complaints.values())
        return {name.removeprefix(PREFIX): getattr(read, name.removeprefix(PREFIX)) for name in given}

    findings: list[Finding] = []
    shared = parsed(None, common)
    settings = {
        host: replace(held, **shared, **parsed(host, own.get(host, {}))) for host, held in spec.settings.items()
    }
    ignored = tuple(entry for entry in spec.ignored if not entry[0].endswith(tuple(f" {name}." for name in common)))
    return replace(spec, settings=settings, ignored=ignored).with_findings(findings)


def contradicted(before: Spec, after: Spec) -> list[str]:
    """The settings to which the inventory gives other values than the cluster has."""
    return [
        PREFIX + name
        for name in TABLE
        if any(
            getattr(held, name) not in (getattr(after.settings[host], name), getattr(_DEFAULTS, name))
            for host, held in before.settings.items()
        )
    ]


def text(common: Mapping[str, Any], own: Mapping[str, Any]) -> tuple[str, list[str]]:
    """The file's text, and the variables that stand in it for secrets."""
    secrets: dict[str, str] = {}

    def hidden(value: Any, name: str) -> Any:
        if isinstance(value, dict):
            # A variable or an argument may be a pair of a name and a value.
            return {
                key: hidden(entry, str(value.get("name", key)) if key == "value" else key)
                for key, entry in value.items()
            }
        if isinstance(value, list):
            return [hidden(entry, name) for entry in value]
        if isinstance(value, str) and (
            _LOGIN.search(value)
            or (
                _SECRET_NAME.fullmatch(name)
                and not _HARMLESS.fullmatch(value)
                and not name.startswith("/")
                and name != "topologyKey"
            )
        ):
            stem = "vault_" + re.sub(r"\W+", "_", name.lower())
            variable = secrets.setdefault(value, f"{stem}_{len(secrets) + 1}" if stem in secrets.values() else stem)
            return yaml_text.Template(f"{{{{ {variable} }}}}")
        return value

    document = {**common, **({reader.HOST_SETTINGS: dict(own)} if own else {})}
    return _HEAD + yaml_text.to_variables(hidden(document, "")), list(secrets.values())


def says_the_same(old: str, new: str) -> bool:
    """Once the file is in the inventory, nothing is left there for it to undo."""

    def lines(whole: str) -> list[str]:
        return [line for line in whole.splitlines() if not re.fullmatch(rf" *{PREFIX}\w+: null", line)]

    return lines(old) == lines(new)
