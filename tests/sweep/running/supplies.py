"""What a user brings to a run: bundles, whose programs and images hold only their names, a hook, and Karmada's CRDs."""

import io
import json
import tarfile
from dataclasses import replace
from hashlib import sha256

from unit import builders, bundles

from plugins.plugin_utils.artifacts import bundle, catalog

from ..model import kubeadm
from .faults import USERS_TASK

_CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "works.work.karmada.io"},
}
_KARMADAS_IMAGES = [
    f"docker.io/karmada/karmada-{name}:v{builders.settings().karmada_version}"
    for name in ("aggregated-apiserver", "controller-manager", "scheduler", "webhook")
]


def _content(artifact):
    if artifact.kind == "image":
        return artifact.reference.encode()
    text = f"{artifact.name} {artifact.version}".encode()
    if not catalog.BINARIES[artifact.name].archive:
        return text
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.addfile(bundles.member_of(f"bin/{artifact.name}", size=len(text), mode=0o755), io.BytesIO(text))
    return archive.getvalue()


class Supplies:
    def __init__(self, folder):
        self.folder = folder
        files = {
            "hook.yml": [{"name": "Do the user's work", "ansible.builtin.raw": USERS_TASK}],
            "crds/bases/work.yaml": _CRD
            | {
                "spec": {
                    "group": "work.karmada.io",
                    "scope": "Namespaced",
                    "names": {"kind": "Work", "plural": "works"},
                }
            },
            "crds/patches/work.yaml": _CRD | {"spec": {"conversion": {"strategy": "None"}}},
        }
        bundles.as_folder({name: json.dumps(content).encode() for name, content in files.items()}, folder)

    def bundle(self, version):
        folder = self.folder / f"bundle-{version}"
        if not folder.exists():
            artifacts = builders.artifacts(
                version=version, kubeadm_images=kubeadm.images(version), more_images=_KARMADAS_IMAGES
            )
            contents = {each: _content(each) for each in artifacts.files}
            files = [replace(each, sha256=sha256(data).hexdigest(), size=len(data)) for each, data in contents.items()]
            manifest = bundle.manifest(replace(artifacts, files=tuple(files)))
            bundles.as_folder({name: text.encode() for name, text in manifest.items()}, folder)
            bundles.as_folder({bundle.path_of(each): data for each, data in contents.items()}, folder)
        return folder
