"""Merge patches (RFC 7386) for kubeadm's documents, where arguments and volumes merge by name and SANs append."""

from __future__ import annotations

import re
from typing import Any

from . import kinds, values
from .problems import Invalid, did_you_mean
from .values import Kind

Document = dict[str, Any]
API_VERSIONS = {
    "InitConfiguration": "kubeadm.k8s.io/v1beta4",
    "ClusterConfiguration": "kubeadm.k8s.io/v1beta4",
    "JoinConfiguration": "kubeadm.k8s.io/v1beta4",
    "KubeletConfiguration": "kubelet.config.k8s.io/v1beta1",
    "KubeProxyConfiguration": "kubeproxy.config.k8s.io/v1alpha1",
}
_ARGUMENT_LISTS = ("extraArgs", "kubeletExtraArgs")
_SAN_LISTS = ("certSANs", "serverCertSANs", "peerCertSANs")
_SECTIONS = ("apiServer", "controllerManager", "scheduler")
# The kubelet's fields that are whole numbers. Others, such as reservedSystemCPUs, are text that may look like one.
_NUMBER_FIELD = re.compile(
    r"max[A-Z]\w+|\w+(QPS|Burst|ThresholdPercent|Seconds)|containerLogMax(Files|Workers)|podsPerCore|podPidsLimit"
    r"|evictionMaxPodGracePeriod|nodeStatusMaxImages|oomScoreAdj|readOnlyPort"
)
# Other files depend on these fields, so they come from a setting, or are Slipway's own.
_RESERVED = {
    "kubernetesVersion": "slipway_version",
    "clusterName": "slipway_cluster_name",
    "imageRepository": "slipway_image_repository",
    "dns.imageRepository": "slipway_image_repository",
    "etcd.local.imageRepository": "slipway_image_repository",
    "etcd.local.imageTag": "slipway_etcd_version",
    "networking.podSubnet": "slipway_pod_cidr",
    "networking.serviceSubnet": "slipway_service_cidr",
    "networking.dnsDomain": "slipway_dns_domain",
    "clusterDomain": "slipway_dns_domain",
    "encryptionAlgorithm": "slipway_key_algorithm",
    "certificateValidityPeriod": "slipway_cert_lifetime",
    "caCertificateValidityPeriod": "slipway_ca_lifetime",
    "nodeRegistration.name": "slipway_node_name",
    "nodeRegistration.taints": "slipway_node_taints",
    "localAPIEndpoint": "slipway_node_ip",
    "controlPlane.localAPIEndpoint": "slipway_node_ip",
    "resolvConf": "slipway_resolv_conf",
    "failSwapOn": "slipway_swap",
    **dict.fromkeys(("controlPlaneEndpoint", "certificatesDir", "etcd.external", "etcd.local.dataDir", "dns.imageTag")),
    **dict.fromkeys(("dns.disabled", "proxy.disabled", "patches", "skipPhases", "bootstrapTokens", "discovery")),
    **dict.fromkeys(("nodeRegistration.criSocket", "cgroupDriver", "staticPodPath", "healthzPort")),
}


def merge(target: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        elif key in _ARGUMENT_LISTS:
            merged[key] = _merge_arguments(merged.get(key, []), value)
        elif key in _SAN_LISTS:
            merged[key] = list(dict.fromkeys([*merged.get(key, []), *kinds.SANS.parse(value)]))
        elif key == "extraVolumes":
            if not isinstance(value, list) or not all(
                isinstance(each, dict) and isinstance(each.get("name"), str) for each in value
            ):
                raise Invalid("has extraVolumes that are not a list of mappings, each with a name.")
            merged[key] = list({each["name"]: each for each in [*merged.get(key, []), *value]}.values())
        else:
            merged[key] = merge(merged.get(key), value)
    return merged


def _merge_arguments(held: list[dict[str, str]], patch: Any) -> list[dict[str, str]]:
    """The patch's entries replace all of the same name. It may repeat a name; a null value deletes it."""
    entries = [{"name": name, "value": value} for name, value in patch.items()] if isinstance(patch, dict) else patch
    if not isinstance(entries, list) or not all(isinstance(e, dict) and set(e) == {"name", "value"} for e in entries):
        raise Invalid("has arguments that are neither a mapping nor a list of {name, value}.")
    given = [(str(entry["name"]).lstrip("-"), entry["value"]) for entry in entries]
    kept = [entry for entry in held if entry["name"] not in dict(given)]
    return kept + [{"name": name, "value": values.flag_value(value)} for name, value in given if value is not None]


def _touches(patch: Any, path: list[str]) -> bool:
    if not path or not isinstance(patch, dict):
        return True
    return path[0] in patch and _touches(patch[path[0]], path[1:])


def _unquoted(key: str, value: Any) -> Any:
    """Quotes and templates turn numbers and switches into text, which kubeadm would refuse only on the host."""
    if key == "featureGates" and isinstance(value, dict):
        return {gate: _unquoted("", switch) for gate, switch in value.items()}
    if isinstance(value, str) and _NUMBER_FIELD.fullmatch(key) and re.fullmatch(r"-?[0-9]{1,18}", value):
        return int(value)
    return {"true": True, "false": False}.get(value.lower(), value) if isinstance(value, str) else value


def fields(value: Any) -> Document:
    """The body of a patch."""
    body = {
        key: _unquoted(key, entry) for key, entry in values.mapping(value).items() if key not in ("kind", "apiVersion")
    }
    for section in _SECTIONS:
        if not isinstance(body.get(section), (dict, type(None))):
            raise Invalid(f"has a plain value for {section}, which must be a mapping, such as {{extraArgs: {{v: 2}}}}.")
    for path, setting in _RESERVED.items():
        if _touches(body, path.split(".")):
            raise Invalid(
                f"changes {path}, "
                + (f"which comes from {setting}. Set that." if setting else "which Slipway relies on. Leave it out.")
            )
    merge({}, body)
    return body


def parse(value: Any) -> tuple[tuple[str, Document], ...]:
    entries = value if isinstance(value, list) else [value]
    documents = [each for entry in entries for each in (values.from_yaml(entry) if isinstance(entry, str) else [entry])]
    patches: list[tuple[str, Document]] = []
    for document in documents:
        if isinstance(document, list):
            patches.extend(parse(document))
            continue
        document = values.mapping(document)
        kind = document.get("kind")
        if not isinstance(kind, str) or kind not in API_VERSIONS:
            raise Invalid(
                f"has a patch of kind {kind!r}, which matches no document.{did_you_mean(str(kind), API_VERSIONS)}"
                f" The kinds are {', '.join(API_VERSIONS)}."
            )
        if document.get("apiVersion", API_VERSIONS[kind]) != API_VERSIONS[kind]:
            raise Invalid(
                f"has a {kind} of {document['apiVersion']}. Write {API_VERSIONS[kind]}, or leave apiVersion out."
            )
        patches.append((kind, fields(document)))
    return tuple(patches)


PATCHES = Kind("list", parse, "raw")
FIELDS = Kind("mapping", fields, "raw")
