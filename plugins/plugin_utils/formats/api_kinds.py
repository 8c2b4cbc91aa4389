"""The kinds that a Kubernetes API server serves by itself, and those that CRDs add."""

from collections.abc import Iterable, Iterator

from ...module_utils.shared.k8s import Object

# By group and version. `@34` is the first minor that serves a kind by default.
_SERVED = {
    "v1": """
        Binding ComponentStatus ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume
        PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount
    """,
    "admissionregistration.k8s.io/v1": """
        MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding
        ValidatingWebhookConfiguration MutatingAdmissionPolicy@36 MutatingAdmissionPolicyBinding@36
    """,
    "apiextensions.k8s.io/v1": "CustomResourceDefinition",
    "apiregistration.k8s.io/v1": "APIService",
    "apps/v1": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
    "authentication.k8s.io/v1": "SelfSubjectReview TokenReview",
    "authorization.k8s.io/v1": """
        LocalSubjectAccessReview SelfSubjectAccessReview SelfSubjectRulesReview SubjectAccessReview
    """,
    "autoscaling/v1": "HorizontalPodAutoscaler",
    "autoscaling/v2": "HorizontalPodAutoscaler",
    "batch/v1": "CronJob Job",
    "certificates.k8s.io/v1": "CertificateSigningRequest",
    "coordination.k8s.io/v1": "Lease",
    "discovery.k8s.io/v1": "EndpointSlice",
    "events.k8s.io/v1": "Event",
    "flowcontrol.apiserver.k8s.io/v1": "FlowSchema PriorityLevelConfiguration",
    "networking.k8s.io/v1": "Ingress IngressClass NetworkPolicy IPAddress@33 ServiceCIDR@33",
    "node.k8s.io/v1": "RuntimeClass",
    "policy/v1": "PodDisruptionBudget",
    "rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding Role RoleBinding",
    "resource.k8s.io/v1": "DeviceClass@34 ResourceClaim@34 ResourceClaimTemplate@34 ResourceSlice@34",
    "scheduling.k8s.io/v1": "PriorityClass",
    "storage.k8s.io/v1": """
        CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment VolumeAttributesClass@34
    """,
}


def is_built_in(obj: Object) -> bool:
    return obj["apiVersion"] in _SERVED


def built_in(minor: int) -> Iterator[str]:
    """As helm names them to a chart: each group's version, and each kind below that."""
    for version, names in _SERVED.items():
        for kind, _, since in (name.partition("@") for name in names.split()):
            if minor >= int(since or 0):
                yield from (version, f"{version}/{kind}")


def defined_by(objects: Iterable[Object]) -> Iterator[str]:
    """The same of the CRDs among these objects."""
    for obj in objects:
        match obj:
            case {
                "kind": "CustomResourceDefinition",
                "spec": {"group": group, "names": {"kind": kind}, "versions": list(versions)},
            }:
                served = (each.get("name") for each in versions if isinstance(each, dict) and each.get("served"))
                yield from (f"{group}/{version}{below}" for version in served for below in ("", f"/{kind}"))
