"""Pin upstream's published checksums of some releases.

    python -m scripts.refresh_checksums kubernetes=1.36.5 containerd=2.3.5 cri-o=1.36.4 calico=3.32.2
    python -m scripts.refresh_checksums --kubespray kubespray/roles/kubespray_defaults/vars/main/checksums.yml

The newest pinned version of a program becomes its default; of crictl and CRI-O, the newest of the nearest minor to
Kubernetes'. Review the diff before you commit it. For a new minor, also update plugin_utils/planning/checks/support.py.
"""

import argparse
import json
import tempfile
from dataclasses import replace
from pathlib import Path

import yaml

from plugins.module_utils.host import disk
from plugins.plugin_utils.artifacts import releases
from plugins.plugin_utils.base.problems import Invalid
from plugins.plugin_utils.controller import sourcing
from plugins.plugin_utils.controller.downloads import Downloader
from plugins.plugin_utils.formats import kinds, sources
from plugins.plugin_utils.settings.table import Settings

# kubespray's tables of the binaries whose version follows Kubernetes', so that a new row moves no other default.
KUBESPRAY = {"cri-o": "crio_archive", **{name: name for name in ("kubeadm", "kubelet", "kubectl", "crictl")}}


def recorded_by_kubespray(path: Path) -> dict[str, str]:
    """For a machine that cannot reach upstream's sites."""
    tables = yaml.safe_load(path.read_text())
    return {
        releases.key(name, version, arch): digest.removeprefix("sha256:")
        for name, prefix in KUBESPRAY.items()
        for arch in releases.ARCHITECTURES
        for version, digest in tables[f"{prefix}_checksums"][arch].items()
        if not name.startswith("kube") or version in tables["kubeadm_checksums"][arch]
    }


def checksums(name: str, version: str, downloader: Downloader, mirror: str | None) -> dict[str, str]:
    if name in (*releases.MANIFESTS, *releases.ADDONS):
        # Manifests come with no published sum.
        path = downloader.cache / name
        downloader.fetch(releases.mirrored(releases.artifact(name, version, "", {}).url, mirror), path)
        return {releases.key(name, version, ""): disk.file_digest(str(path))}
    binaries = ("kubeadm", "kubelet", "kubectl") if name == "kubernetes" else (name,)
    return {
        releases.key(binary, version, arch): downloader.published_checksum(releases.artifact(binary, version, arch, {}))
        for binary in binaries
        for arch in releases.ARCHITECTURES
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("releases", nargs="*", metavar="NAME=VERSION")
    parser.add_argument("--kubespray", type=Path, metavar="FILE", help="take Kubernetes, crictl and CRI-O from it")
    parser.add_argument("--mirror", type=sources.url, help="as slipway_mirror")
    parser.add_argument("--table", type=Path, default=sourcing.CHECKSUMS)
    options = parser.parse_args()
    table = json.loads(options.table.read_text())

    def add(digests: dict[str, str]) -> None:
        if changed := [key for key, digest in digests.items() if table.get(key, digest) != digest]:
            parser.error(f"upstream now gives other sums for {', '.join(changed)}. Find out why")
        table.update(digests)

    if options.kubespray:
        add(recorded_by_kubespray(options.kubespray))
    elif not options.releases:
        parser.error("name a release, or give --kubespray")
    with tempfile.TemporaryDirectory() as cache:
        downloader = Downloader(replace(Settings(), cache_dir=cache, mirror=options.mirror))
        for release in options.releases:
            name, _, version = release.partition("=")
            if name not in ("kubernetes", *releases.SOURCES, *releases.MANIFESTS, *releases.ADDONS, *releases.TOOLS):
                parser.error(f"{name} is not a program of the table")
            try:
                add(checksums(name, str(kinds.release(version)), downloader, options.mirror))
            except Invalid as error:
                parser.error(f"{release}: {error}")
    options.table.write_text(json.dumps(table, indent=0, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
