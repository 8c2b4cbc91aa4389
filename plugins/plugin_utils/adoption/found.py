"""One host's survey, parsed. Its folder of certificates is called by kubeadm's name throughout."""

import posixpath
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from ...module_utils.shared import k8s, layout
from ...module_utils.shared.k8s import Object
from ...module_utils.shared.operations.adoption import Answers, Questions, Survey
from ...module_utils.shared.state import HostState
from ...module_utils.shared.version import Version
from ..base.invariants import present
from ..base.problems import Invalid
from ..base.yaml_text import from_yaml
from ..formats import patches, values, x509
from ..kubeadm import components

ENCRYPTION_FLAG = "encryption-provider-config"
ETCD_FILE_FLAGS = ("etcd-cafile", "etcd-certfile", "etcd-keyfile")
Flags = dict[str, list[str]]


def document(text: str) -> Object:
    """Of a key that is repeated the last counts, as for the program that read it."""
    [first, *_] = from_yaml(text) or [{}]
    if not isinstance(first, dict):
        raise Invalid("is not a mapping.")
    return first


def container(pod: Object) -> Object:
    containers: list[Object] = pod["spec"]["containers"]
    return next((entry for entry in containers if entry["name"] == pod["metadata"]["name"]), containers[0])


def flags(pod: Object) -> Flags:
    words = [str(word) for part in ("command", "args") for word in container(pod).get(part) or ()]
    return components.by_name(k8s.flags_in(words[1:]))


def tag(image: str) -> str:
    return image.partition("@")[0].rpartition(":")[2]


@dataclass(frozen=True)
class Found:
    host: str
    state: HostState
    survey: Survey

    def _renamed(self, text: str) -> str:
        return re.sub(rf"{re.escape(self.survey['pki_dir'])}(?![\w.-])", layout.PKI_DIR, text)

    @cached_property
    def pods(self) -> dict[str, Object]:
        texts = {pod: self.survey["manifests"].get(f"{pod}.yaml") for pod in layout.STATIC_PODS}
        return {pod: document(self._renamed(text)) for pod, text in texts.items() if text}

    @property
    def is_master(self) -> bool:
        return layout.API_SERVER in self.pods

    @property
    def answers(self) -> Answers:
        # A master without them is an obstacle.
        return present(self.survey["answers"])

    @cached_property
    def stock(self) -> dict[str, Object]:
        return {pod: document(self.answers["stock"][f"{pod}.yaml"]) for pod in self.pods}

    def flag(self, pod: str, name: str, default: str = "") -> str:
        return flags(self.pods[pod]).get(name, [default])[-1] if pod in self.pods else default

    @cached_property
    def kubelet_flags(self) -> Flags:
        return components.by_name(k8s.flags_in(list(map(self._renamed, self.survey["kubelet"][1:]))))

    @cached_property
    def kubelet_config(self) -> Object:
        return document(self._renamed(self.survey["kubelet_config"]))

    def kubelet_value(self, flag: str, name: str, default: object) -> str:
        """A flag wins over its field."""
        return self.kubelet_flags.get(flag, [values.flag_value(self.kubelet_config.get(name, default))])[-1]

    @property
    def version(self) -> Version:
        return Version.of(tag(container(self.pods[layout.API_SERVER])["image"]))

    def profile(self, credential: str) -> x509.Profile:
        chain = x509.load_certificates(self.state.credentials.get(credential, {}).get("certificate", ""))
        return x509.profile_of(chain[0]) if chain else x509.Profile("")

    @cached_property
    def name(self) -> str:
        """The node's name. Empty if the host is no node."""
        subject = self.profile("kubelet.conf").common_name
        return subject.removeprefix("system:node:") if subject.startswith("system:node:") else ""

    @property
    def etcd_endpoints(self) -> list[str]:
        return self.flag(layout.API_SERVER, "etcd-servers").split(",")

    @property
    def member_ip(self) -> str:
        """The address of the host's etcd service. Empty if it has none."""
        return urlsplit(self.survey["etcd_flags"].get("initial-advertise-peer-urls", "").split(",")[0]).hostname or ""

    def host_path(self, pod: str, path: str) -> str:
        """Where a file that the pod's flags name lies on the host. Empty if it is the container's own."""
        folders = {
            volume["name"]: volume.get("hostPath", {}).get("path") for volume in self.pods[pod]["spec"]["volumes"]
        }
        mounts = sorted(container(self.pods[pod])["volumeMounts"], key=lambda mount: -len(mount["mountPath"]))
        for mount in mounts:
            if path and folders.get(mount["name"]) and PurePosixPath(path).is_relative_to(mount["mountPath"]):
                return posixpath.normpath(
                    posixpath.join(folders[mount["name"]], posixpath.relpath(path, mount["mountPath"]))
                )
        return ""

    def api_file(self, flag: str) -> str:
        return self.host_path(layout.API_SERVER, self.flag(layout.API_SERVER, flag))

    def named_paths(self) -> list[str]:
        """What the control plane reads on the host, beside kubeadm's own files."""
        paths = []
        for pod in (pod for pod in self.pods if pod != "etcd"):
            named = [
                value
                for name, given in flags(self.pods[pod]).items()
                if name.endswith(("file", "config"))
                for value in given
            ]
            mounted = [volume.get("hostPath", {}).get("path", "") for volume in self.pods[pod]["spec"]["volumes"]]
            paths += [self.host_path(pod, value) for value in named]
            paths += [
                path
                for path in mounted
                if path.startswith(f"{layout.KUBERNETES_DIR}/") and not path.startswith(layout.PKI_DIR)
            ]
        return [path for path in dict.fromkeys(paths) if path]

    def questions(self) -> Questions:
        ip = self.flag(layout.API_SERVER, "advertise-address")
        etcd = self.pods.get("etcd")
        bodies: dict[str, Object] = {
            "InitConfiguration": {
                "localAPIEndpoint": {"advertiseAddress": ip},
                "nodeRegistration": {"name": self.name, "criSocket": f"unix://{layout.CONTAINERD_SOCKET}"},
            },
            "ClusterConfiguration": {
                "kubernetesVersion": f"v{self.version}",
                "networking": {
                    "podSubnet": self.flag(layout.CONTROLLER_MANAGER, "cluster-cidr"),
                    "serviceSubnet": self.flag(layout.API_SERVER, "service-cluster-ip-range"),
                    "dnsDomain": self.kubelet_value("cluster-domain", "clusterDomain", "cluster.local"),
                },
                "controllerManager": {
                    "extraArgs": [
                        {"name": name, "value": given[-1]}
                        for name, given in flags(self.pods[layout.CONTROLLER_MANAGER]).items()
                        if name.startswith("node-cidr-mask-size")
                    ]
                },
                "etcd": {"local": {"imageTag": tag(container(etcd)["image"]) if etcd else ""}},
            },
        }
        return {
            "ip": ip,
            "kubeadm_config": [
                {"apiVersion": patches.API_VERSIONS[kind], "kind": kind, **body} for kind, body in bodies.items()
            ],
            "paths": self.named_paths(),
            "etcd": [ip] if etcd else self.etcd_endpoints,
            "etcd_files": list(map(self.api_file, ETCD_FILE_FLAGS)),
        }
