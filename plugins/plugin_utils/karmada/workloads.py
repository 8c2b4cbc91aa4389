"""What runs an instance in the host cluster."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils.shared import k8s
from ...module_utils.shared.k8s import Object
from ..base.files import fingerprint
from ..formats import karmada_components, values
from ..formats.karmada_components import API, ETCD, TABLE, WEBHOOK
from . import credentials
from .instance import Instance

RECORD = "record"
RECORD_FORMAT = "1"
_VOLUME = "data"


def members(karmada: Instance) -> list[str]:
    return [f"{karmada.name(ETCD)}-{number}" for number in range(karmada.replicas(ETCD))]


def _selector(karmada: Instance, name: str) -> dict[str, str]:
    return {**karmada.labels, "app.kubernetes.io/name": name}


def _file_flags(name: str, files: Mapping[str, str]) -> dict[str, str]:
    wanted = {**TABLE[name].files, **(karmada_components.ETCD_FILES if TABLE[name].uses_etcd else {})}
    return {flag: file for flag, file in wanted.items() if file in files}


def _etcd_flags(karmada: Instance) -> dict[str, Any]:
    domain = karmada.host(ETCD)
    # A pod's address is in no certificate, and its reverse name may lag. The CA and the common name verify a peer.
    is_old = re.search(r":v?3\.5\.", karmada.image(ETCD)[1])
    return {
        "advertise-client-urls": f"https://$(POD_NAME).{domain}:2379",
        "initial-advertise-peer-urls": f"https://$(POD_NAME).{domain}:2380",
        "initial-cluster": ",".join(f"{pod}=https://{pod}.{domain}:2380" for pod in members(karmada)),
        "initial-cluster-token": domain,
        f"{'experimental-' if is_old else ''}peer-skip-client-san-verification": True,
    }


def _command(karmada: Instance, name: str, files: Mapping[str, str]) -> list[str]:
    settings = karmada.settings
    component = TABLE[name]
    flags = dict(component.flags)
    for flag, file in _file_flags(name, files).items():
        flags[flag] = file if flag.endswith("-file-name") else f"{karmada_components.FILES}/{file}"
    if name == ETCD:
        flags |= _etcd_flags(karmada)
    if name == API:
        flags["service-cluster-ip-range"] = ",".join(map(str, settings.karmada_service_cidr))
        flags["service-account-issuer"] = f"https://kubernetes.default.svc.{karmada.domain}"
    if component.uses_etcd:
        own = [f"https://{pod}.{karmada.host(ETCD)}:2379" for pod in members(karmada)]
        flags["etcd-servers"] = ",".join(settings.karmada_etcd_endpoints or own)
        # Several instances, or a cluster too, may share an external etcd.
        flags["etcd-prefix"] = f"/karmada/{karmada.namespace}/{settings.karmada_name}/{name}"
    if settings.karmada_feature_gates and component.has_gates:
        flags["feature-gates"] = ",".join(
            f"{gate}={values.flag_value(on)}" for gate, on in settings.karmada_feature_gates.items()
        )
    # The kubelet would expand $(NAME) in the user's text.
    flags |= {flag: text.replace("$", "$$") for flag, text in karmada.choice(name).args.items()}
    return [component.program, *(f"--{flag}={values.flag_value(value)}" for flag, value in flags.items())]


def _own_files(name: str, files: Mapping[str, str]) -> dict[str, str]:
    return {file: files[file] for file in _file_flags(name, files).values()}


def _pod(karmada: Instance, name: str, files: Mapping[str, str]) -> Object:
    scheme, port, path = TABLE[name].health
    probe = {"scheme": scheme, "port": port, "path": path}
    container = {
        "name": name,
        "image": karmada.image(name)[1],
        "imagePullPolicy": "IfNotPresent",
        "command": _command(karmada, name, files),
        "env": [{"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        "resources": dict(karmada.choice(name).resources),
        "readinessProbe": {"httpGet": probe, "periodSeconds": 2, "timeoutSeconds": 5, "failureThreshold": 5},
        "livenessProbe": {
            "httpGet": probe | {"path": path if name == WEBHOOK else path.replace("readyz", "livez")},
            "initialDelaySeconds": 60,
            "timeoutSeconds": 15,
            "failureThreshold": 8,
        },
        "securityContext": {"allowPrivilegeEscalation": False, "seccompProfile": {"type": "RuntimeDefault"}},
        "volumeMounts": [
            {"name": "files", "mountPath": karmada_components.FILES, "readOnly": True},
            *([{"name": _VOLUME, "mountPath": "/var/lib/etcd"}] if name == ETCD else []),
        ],
    }
    apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": _selector(karmada, name)}}
    spec = {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "affinity": {
            "podAntiAffinity": {
                "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": apart}]
            }
        },
        "containers": [container],
        "volumes": [
            {"name": "files", "secret": {"secretName": karmada.name(name)}},
            *([{"name": _VOLUME, "emptyDir": {}}] if name == ETCD and karmada.storage == "emptyDir" else []),
        ],
    }
    if karmada.settings.karmada_pull_secrets:
        spec["imagePullSecrets"] = [{"name": secret} for secret in karmada.settings.karmada_pull_secrets]
    # etcd reads its certificates anew for each connection. The others must restart.
    revision = fingerprint(spec, None if name == ETCD else _own_files(name, files))
    return {"metadata": {"labels": _selector(karmada, name), "annotations": {k8s.REVISION: revision}}, "spec": spec}


def workload(karmada: Instance, name: str, files: Mapping[str, str]) -> Object:
    spec = {
        "replicas": karmada.replicas(name),
        "selector": {"matchLabels": _selector(karmada, name)},
        "template": _pod(karmada, name, files),
        "minReadySeconds": 2,
    }
    if name != ETCD:
        return karmada.object("apps/v1", "Deployment", karmada.name(name), spec=spec)
    spec |= {"serviceName": karmada.name(ETCD), "podManagementPolicy": "Parallel"}
    if karmada.storage != "emptyDir":
        settings = karmada.settings
        claim = {
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": settings.karmada_etcd_claim_size or "8Gi"}},
        }
        if karmada.storage == "host path" or settings.karmada_etcd_storage_class:
            claim["storageClassName"] = settings.karmada_etcd_storage_class or ""
        spec["volumeClaimTemplates"] = [{"metadata": {"name": _VOLUME}, "spec": claim}]
    return karmada.object("apps/v1", "StatefulSet", karmada.name(ETCD), spec=spec)


def _service(karmada: Instance, name: str) -> Object:
    ports = [{"name": f"tls-{port}", "port": port, "targetPort": inner} for port, inner in TABLE[name].ports.items()]
    spec: Object = {"selector": _selector(karmada, name), "ports": ports}
    if name == ETCD:
        # Members must find each other before any is ready.
        spec |= {"clusterIP": "None", "publishNotReadyAddresses": True}
    if name == API:
        spec["type"] = karmada.settings.karmada_service_type
        ports[0] |= {"nodePort": karmada.settings.karmada_node_port} if karmada.settings.karmada_node_port else {}
    return karmada.object("v1", "Service", karmada.name(name), spec=spec)


def of_component(karmada: Instance, name: str, files: Mapping[str, str]) -> list[Object]:
    return [
        karmada.object("v1", "Secret", karmada.name(name), data=credentials.encoded(_own_files(name, files))),
        *([_service(karmada, name)] if TABLE[name].ports else []),
        workload(karmada, name, files),
    ]


def budget(karmada: Instance) -> Object:
    """A drain must leave etcd its quorum, and must not take an emptyDir's data unasked."""
    spec = {"maxUnavailable": int(karmada.storage != "emptyDir"), "selector": {"matchLabels": _selector(karmada, ETCD)}}
    return karmada.object("policy/v1", "PodDisruptionBudget", karmada.name(ETCD), spec=spec)


def store(karmada: Instance, files: Mapping[str, str]) -> Object:
    return karmada.object("v1", "Secret", karmada.name(credentials.STORE), data=credentials.encoded(files))


def record(karmada: Instance) -> Object:
    version = str(karmada.settings.karmada_version)
    data = {"format": RECORD_FORMAT, "fixed": json.dumps(karmada.fixed()), "version": version}
    return karmada.object("v1", "ConfigMap", karmada.name(RECORD), data=data)


def host_volumes(karmada: Instance, nodes: Sequence[str], existing: Sequence[Object], unique: str) -> list[Object]:
    """A volume for each member that has none, which ties it to one node's folder. `nodes` are hostname labels."""
    volumes = []
    for index, member in enumerate(members(karmada) if karmada.storage == "host path" else ()):
        name = f"{karmada.namespace}.{member}"
        if name not in [volume["metadata"]["name"] for volume in existing]:
            node = {"key": "kubernetes.io/hostname", "operator": "In", "values": [nodes[index % len(nodes)]]}
            folder = f"{str(karmada.settings.karmada_etcd_host_path).rstrip('/')}/{name}-{unique}"
            spec = {
                "accessModes": ["ReadWriteOnce"],
                "capacity": {"storage": "8Gi"},
                "claimRef": {"namespace": karmada.namespace, "name": f"{_VOLUME}-{member}"},
                "hostPath": {"path": folder, "type": "DirectoryOrCreate"},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [node]}]}},
            }
            volumes.append(karmada.object("v1", "PersistentVolume", name, None, spec=spec))
    return volumes
