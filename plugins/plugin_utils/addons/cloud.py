"""The cloud's controller: the Secret that configures it, and its provider's manifest fitted to the cluster."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from ...module_utils.shared import layout
from ...module_utils.shared.k8s import Object
from ..base.files import to_base64
from ..base.problems import Finding, warning
from ..formats import addon_images, manifest
from ..model import cidrs
from ..settings.table import Settings

PART = "cloud"
NAMESPACE = "kube-system"
_SECRETS = {"azure": ("azure-cloud-provider", "cloud-config"), "vsphere": ("vsphere-cloud-config", "vsphere.conf")}
_VOLUME = "slipway-cloud-config"
_FOLDER = "/etc/slipway-cloud"
# kubeadm no longer gives masters this label or taint.
_OLD_ROLE = "node-role.kubernetes.io/master"
# The controller must run before a node is rid of the last two.
_TAINTS = (layout.CONTROL_PLANE_ROLE, layout.UNINITIALISED, "node.kubernetes.io/network-unavailable")
_EXAMPLE_CONFIG = re.compile(r"<subscription-id>|your-vcenter-name-here")
_EXAMPLE_LOGIN = re.compile(r"<(ENTER_)?YOUR_VCENTER_\w+>")


def _secret_of(settings: Settings) -> tuple[str, str]:
    """The Secret's name, and the key in it."""
    return _SECRETS.get(settings.cloud_provider or "", ("cloud-config", "cloud.conf"))


def secrets(settings: Settings) -> list[Object]:
    if not (settings.cloud_provider and settings.cloud_config):
        return []
    name, key = _secret_of(settings)
    data = {key: to_base64(settings.cloud_config)}
    return [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": NAMESPACE}, "data": data}]


def fit(objects: list[Object], others: Iterable[Object], settings: Settings) -> list[Finding]:
    """Change `objects` in place, leaving what already fits as it is.

    `others` are the add-ons' objects. Each finding's text continues the setting's name.
    """
    findings: list[Finding] = []
    try:
        for item, pod, container in list(_controllers(objects, settings)):
            if "-cloud-node" in _flag(container, "controllers").split(",") and not _has_node_manager(*objects, *others):
                text = "leaves the nodes to a cloud-node-manager, and has none. Put its manifest in the same directory."
                # Beside a controller that could already run, one may have been installed by other means.
                findings.append(Finding(None, text, fatal=_is_stranded(pod)))
            if _is_stranded(pod):
                _move_to_masters(pod, container, settings)
            findings += _configure(objects, item, pod, container, settings)
        _drop_example_logins(objects)
        # A controller reads its configuration only as it starts.
        for workload in manifest.workloads(objects) if settings.cloud_config else ():
            manifest.restart_with(workload, settings.cloud_config)
    except (LookupError, TypeError, AttributeError):
        return [Finding(None, "has an object that is not laid out as Kubernetes expects. Check it, and its patches.")]
    return findings


def _controllers(objects: list[Object], settings: Settings) -> Iterator[tuple[Object, Object, Object]]:
    """Each object that runs the provider's controller, with its pod's spec and its container."""
    pods = [(item, item["spec"]) for item in objects if item["kind"] == "Pod"]
    for item, pod in (*pods, *((item, manifest.template(item)["spec"]) for item in manifest.workloads(objects))):
        for container in pod["containers"]:
            if settings.cloud_provider != "external" and _flag(container, "cloud-provider") == settings.cloud_provider:
                yield item, pod, container


def _flag(container: Object, name: str) -> str:
    """A flag's last value, after the kubelet has put in the container's variables."""
    words = [str(word) for part in ("command", "args") for word in container.get(part) or ()]
    value = ""
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word.partition("=")[0] == f"--{name}":
            value = word.partition("=")[2] if "=" in word else following
    for var in container.get("env") or ():
        value = value.replace(f"$({var['name']})", str(var.get("value", f"$({var['name']})")))
    return value


def _set_flag(container: Object, name: str, value: str) -> None:
    """Append the flag. An earlier one that is a word apart from its value stays, and the last one counts."""
    kept = [word for word in container.get("args") or () if not str(word).startswith(f"--{name}=")]
    container["args"] = [*kept, f"--{name}={value}"]


def _has_node_manager(*objects: Object) -> bool:
    return any("cloud-node-manager" in image for image in addon_images.of_containers(objects))


def _is_stranded(pod: Object) -> bool:
    """Whether the pod fits only masters of the old name, as in Azure's example."""
    tolerated = {toleration.get("key") or None for toleration in pod.get("tolerations") or ()}
    return _OLD_ROLE in (pod.get("nodeSelector") or ()) and not tolerated & {None, layout.CONTROL_PLANE_ROLE}


def _move_to_masters(pod: Object, container: Object, settings: Settings) -> None:
    del pod["nodeSelector"][_OLD_ROLE]
    pod["nodeSelector"][layout.CONTROL_PLANE_ROLE] = ""
    tolerations = [{"key": key, "operator": "Exists", "effect": "NoSchedule"} for key in _TAINTS]
    pod["tolerations"] = [*(pod.get("tolerations") or ()), *tolerations]
    # The same example has a pod CIDR of its own, and would hand it out beside the controller manager.
    for name, value in (("cluster-cidr", cidrs.joined(settings.pod_cidr)), ("allocate-node-cidrs", "false")):
        if _flag(container, name):
            _set_flag(container, name, value)


def _configure(
    objects: list[Object], item: Object, pod: Object, container: Object, settings: Settings
) -> Iterator[Finding]:
    secret, key = _secret_of(settings)
    path = _flag(container, "cloud-config")
    volume, file = _volume_of(path, pod, container)
    kind, name, entry = _source_of(volume, file)
    source = next((other for other in objects if (other["kind"], other["metadata"]["name"]) == (kind, name)), {})
    data = {**(source.get("data") or {}), **(source.get("stringData") or {})}
    if not settings.cloud_config:
        if _EXAMPLE_CONFIG.search(str(data.get(entry))):
            yield Finding(None, f"has only upstream's example in {kind} {name}. Give yours in slipway_cloud_config.")
    elif (namespace := item["metadata"].get("namespace") or "default") != NAMESPACE:
        text = f"runs its controller in {namespace}, where it cannot read slipway_cloud_config."
        yield warning(None, f"{text} Move it to {NAMESPACE}.")
    elif (kind, name, entry) == ("Secret", secret, key):
        return
    elif kind and (name, kind) != (secret, "Secret") and set(data) <= {entry} and _gives_one_file(volume):
        volume.pop("configMap", None)
        volume["secret"] = {"secretName": secret, "items": [{"key": key, "path": file}]}
        if _EXAMPLE_CONFIG.search(str(data.get(entry))):
            objects.remove(source)
    # Azure's can also read the Secret through the API.
    elif path or _flag(container, "cloud-config-secret-name") != secret:
        pod["volumes"] = [*(pod.get("volumes") or ()), {"name": _VOLUME, "secret": {"secretName": secret}}]
        mount = {"name": _VOLUME, "mountPath": _FOLDER, "readOnly": True}
        container["volumeMounts"] = [*(container.get("volumeMounts") or ()), mount]
        _set_flag(container, "cloud-config", f"{_FOLDER}/{key}")


def _volume_of(path: str, pod: Object, container: Object) -> tuple[Object, str]:
    """The volume that holds this path, if any, and the file's name in it."""
    mounts = {mount["mountPath"].rstrip("/"): mount for mount in container.get("volumeMounts") or ()}
    for folder in sorted((folder for folder in mounts if path and f"{path}/".startswith(f"{folder}/")), reverse=True):
        inside = posixpath.normpath(posixpath.join(mounts[folder].get("subPath", ""), posixpath.relpath(path, folder)))
        return {volume["name"]: volume for volume in pod["volumes"]}[mounts[folder]["name"]], inside
    return {}, ""


def _source_of(volume: Object, file: str) -> tuple[str, str, str]:
    """The kind and name of the object, and the key in it, from which a volume takes this file."""
    for given in (volume, *((volume.get("projected") or {}).get("sources") or ())):
        for field, kind in (("secret", "Secret"), ("configMap", "ConfigMap")):
            if source := given.get(field):
                keys = {item["path"]: item["key"] for item in source.get("items") or ()}
                if file in keys or not keys:
                    return kind, source.get("secretName") or source["name"], keys.get(file, file)
    return "", "", ""


def _gives_one_file(volume: Object) -> bool:
    source = volume.get("secret") or volume.get("configMap")
    return source is not None and len(source.get("items") or ()) <= 1


def _drop_example_logins(objects: list[Object]) -> None:
    """vSphere's example logins would replace the real ones in a Secret of the same name."""
    for secret in [item for item in objects if item["kind"] == "Secret" and item.get("stringData")]:
        entries = secret["stringData"].items()
        secret["stringData"] = {key: text for key, text in entries if not _EXAMPLE_LOGIN.fullmatch(str(text))}
        if not (secret["stringData"] or secret.get("data")):
            objects.remove(secret)
