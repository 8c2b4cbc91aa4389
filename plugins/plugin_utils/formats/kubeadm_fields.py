"""The fields of kubeadm's documents that users may not set, and those that they may have misspelt."""

from collections.abc import Mapping
from typing import Any

from ..base.problems import Invalid, did_you_mean

# Other files depend on these fields, so they come from a setting, or are Slipway's own.
RESERVED = {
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
    "controlPlaneEndpoint": "slipway_api_balancer and slipway_api_endpoint",
    "proxy.disabled": "slipway_kube_proxy_mode",
    "failSwapOn": "slipway_swap",
    "etcd.external": "slipway_etcd_endpoints",
    "dns.disabled": "slipway_coredns",
    "etcd.local.dataDir": "slipway_etcd_dir",
    **dict.fromkeys(("certificatesDir", "dns.imageTag")),
    **dict.fromkeys(("patches", "skipPhases", "bootstrapTokens", "discovery")),
    **dict.fromkeys(("nodeRegistration.criSocket", "cgroupDriver", "staticPodPath", "healthzPort")),
}

_COMPONENT = "extraArgs extraVolumes extraEnvs"
_NODE = "nodeRegistration skipPhases patches timeouts dryRun"
# By kind, or by the path of a mapping. kubeadm judges the rest, on the host: later releases add fields.
_KNOWN = {
    "InitConfiguration": f"{_NODE} bootstrapTokens localAPIEndpoint certificateKey",
    "JoinConfiguration": f"{_NODE} caCertPath discovery controlPlane",
    "ClusterConfiguration": (
        "etcd networking kubernetesVersion controlPlaneEndpoint apiServer controllerManager scheduler dns proxy"
        " certificatesDir imageRepository featureGates clusterName encryptionAlgorithm certificateValidityPeriod"
        " caCertificateValidityPeriod"
    ),
    "nodeRegistration": "name criSocket taints kubeletExtraArgs ignorePreflightErrors imagePullPolicy imagePullSerial",
    "networking": "serviceSubnet podSubnet dnsDomain",
    "apiServer": f"{_COMPONENT} certSANs",
    "controllerManager": _COMPONENT,
    "scheduler": _COMPONENT,
    "etcd": "local external",
    "etcd.local": "imageRepository imageTag dataDir extraArgs extraEnvs serverCertSANs peerCertSANs",
}


def at(document: Any, path: str) -> Any:
    for key in path.split("."):
        document = document.get(key) if isinstance(document, dict) else None
    return document


def refusal(path: str, setting: str | None) -> Invalid:
    why = f"comes from {setting}. Set that." if setting else "Slipway relies on. Leave it out."
    return Invalid(f"changes {path}, which {why}")


def refuse_misspelt(kind: str, body: Mapping[str, Any]) -> None:
    for path, names in _KNOWN.items():
        section = body if path == kind else at(body, path)
        for key in section if isinstance(section, dict) else ():
            if key not in names.split() and (hint := did_you_mean(str(key), names.split(), cutoff=0.75)):
                raise Invalid(f"has {key} in {path}, which kubeadm does not know.{hint}")
