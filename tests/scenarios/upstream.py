"""Stand-ins for the upstream sites on the lab's controller: a file server and a real registry, both with TLS."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import file_server
import yaml
from scenarios.harness import LAB, eventually
from slipway_lab import bundle, debian

from plugins.module_utils.runtime import registry_store
from plugins.plugin_utils.controller import sourcing

ADDRESS = "10.77.0.1"
REGISTRY = f"{ADDRESS}:5443"
PASSWORD = 'it\'s "quite" $ecret'
_GITHUB = "github.com/{}/releases/download/v{{version}}/{}"
# Each program's path, and that of its published checksum.
_LAYOUT = {
    **{
        name: (f"dl.k8s.io/release/v{{version}}/bin/linux/amd64/{name}", f"{name}.sha256")
        for name in ("kubeadm", "kubelet", "kubectl")
    },
    "containerd": (
        _GITHUB.format("containerd/containerd", "containerd-static-{version}-linux-amd64.tar.gz"),
        "{file}.sha256sum",
    ),
    "runc": (_GITHUB.format("opencontainers/runc", "runc.amd64"), "runc.sha256sum"),
    "cni-plugins": (
        _GITHUB.format("containernetworking/plugins", "cni-plugins-linux-amd64-v{version}.tgz"),
        "{file}.sha256",
    ),
    "crictl": (_GITHUB.format("kubernetes-sigs/cri-tools", "crictl-v{version}-linux-amd64.tar.gz"), "{file}.sha256"),
    "helm": ("get.helm.sh/helm-v{version}-linux-amd64.tar.gz", "{file}.sha256sum"),
    "cri-o": ("storage.googleapis.com/cri-o/artifacts/cri-o.amd64.v{version}.tar.gz", "{file}.sha256sum"),
}
_MANIFESTS = {
    "metrics-server": _GITHUB.format("kubernetes-sigs/metrics-server", "components.yaml"),
    "metallb": "raw.githubusercontent.com/metallb/metallb/v{version}/config/manifests/metallb-native.yaml",
    "local-path": "raw.githubusercontent.com/rancher/local-path-provisioner/v{version}/deploy/local-path-storage.yaml",
    "calico": "raw.githubusercontent.com/projectcalico/calico/v{version}/manifests/calico.yaml",
    "flannel": "raw.githubusercontent.com/flannel-io/flannel/v{version}/Documentation/kube-flannel.yml",
}


@contextmanager
def serving(folder, lab_bundle):
    servers = Upstream(folder, lab_bundle)
    try:
        servers.start()
        yield servers
    finally:
        servers.stop()
        shutil.rmtree(folder)


class Upstream:
    def __init__(self, folder, lab_bundle):
        self.folder, self._bundle = folder, Path(lab_bundle)
        self.files = json.loads((self._bundle / "manifest.json").read_text())["files"]
        self.ca = file_server.make_certificate(folder, ADDRESS)
        self._servers = []

    def start(self):
        self._lay_out_programs()
        (self.folder / "htpasswd").write_text(f"puller:{registry_store.bcrypt(PASSWORD)}\n")
        tls = {"certificate": str(self.folder / "server.crt"), "key": str(self.folder / "server.key")}
        config = {
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": str(self.folder / "registry")}},
            "auth": {"htpasswd": {"realm": "test", "path": str(self.folder / "htpasswd")}},
            "http": {"addr": REGISTRY, "tls": tls},
        }
        (self.folder / "registry.yml").write_text(yaml.safe_dump(config))
        registry = debian.unpack("trixie", bundle.STABLE).find("docker-registry")
        with (self.folder / "registry.log").open("a") as log:
            for command in (
                [sys.executable, file_server.__file__, self.folder, ADDRESS, "8443"],
                [registry, "serve", self.folder / "registry.yml"],
            ):
                self._servers.append(subprocess.Popen([LAB, "run", *map(str, command)], stdout=log, stderr=log))
        for entry in (entry for entry in self.files if entry["kind"] == "image"):
            eventually(lambda entry=entry: self.push(entry), 20)

    def stop(self):
        for server in self._servers:
            server.terminate()
            server.wait()

    def requests(self):
        """All that the two servers were asked for."""
        pulls = [
            line
            for line in (self.folder / "registry.log").read_text().splitlines()
            if '"GET ' in line or '"HEAD ' in line
        ]
        return (self.folder / "requests").read_text().splitlines() + pulls

    def settings(self):
        """kubeadm's images come through the repository, and the lab's own through a registry mirror."""
        programs = {entry["name"]: entry for entry in self.files if entry["kind"] in ("program", "tool")}
        chosen = {name: entry for name, entry in programs.items() if not name.startswith("kube")}
        pinned = json.loads(sourcing.CHECKSUMS.read_text())
        return {
            "slipway_mirror": f"https://{ADDRESS}:8443",
            "slipway_image_repository": f"{REGISTRY}/mirror",
            "slipway_trusted_cas": self.ca,
            "slipway_registries": {
                REGISTRY: {"username": "puller", "password": PASSWORD},
                "lab.test": {"mirrors": [f"https://{REGISTRY}/mirror"]},
            },
            "slipway_program_versions": {
                "crictl": "none",
                **{name: entry["version"] for name, entry in chosen.items()},
            },
            # The table pins upstream's builds of some versions. The others go by their published sums.
            "slipway_checksums": {
                key: entry["sha256"]
                for name, entry in programs.items()
                if (key := f"{name}/{entry['version']}/amd64") in pinned
            },
            "slipway_registry_image": next(entry["reference"] for entry in self.files if entry["name"] == "registry"),
            "slipway_cache_dir": str(self.folder / "cache"),
        }

    def _lay_out_programs(self):
        for entry in (entry for entry in self.files if entry["kind"] in ("program", "tool")):
            location, checksum = _LAYOUT[entry["name"]]
            # A bundle takes a helm for each kind of controller. The lab has only one.
            for arch in ("amd64", *["arm64"] * (entry["kind"] == "tool")):
                path = self.folder / "files" / location.format(**entry).replace("amd64", arch)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.symlink_to(self._bundle / entry["path"])
                name = "" if entry["name"].startswith("kube") else f"  {path.name}\n"
                path.with_name(checksum.format(file=path.name)).write_text(entry["sha256"] + name)

        for entry in (entry for entry in self.files if entry["kind"] in ("manifest", "addon")):
            path = self.folder / "files" / _MANIFESTS[entry["name"]].format(**entry)
            path.parent.mkdir(parents=True)
            path.symlink_to(self._bundle / entry["path"])

    def push(self, entry):
        target = f"docker://{REGISTRY}/mirror/{entry['reference'].split('/', 1)[1]}"
        options = ["--dest-tls-verify=false", f"--dest-creds=puller:{PASSWORD}", "--dest-compress-level=1"]
        done = subprocess.run(
            [LAB, "run", "skopeo", "copy", *options, f"oci-archive:{self._bundle / entry['path']}", target],
            capture_output=True,
        )
        assert done.returncode == 0, done.stderr
