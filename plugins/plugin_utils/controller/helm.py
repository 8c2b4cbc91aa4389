"""helm on the controller, where it contacts no cluster."""

from __future__ import annotations

import json
import os
import platform
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...module_utils.host import disk, process
from ...module_utils.shared import k8s, state
from ...module_utils.shared.version import Version
from ..artifacts.catalog import Artifact
from ..base.files import fingerprint
from ..base.problems import Invalid
from ..formats import manifest
from . import chart_defaults, downloads

# Renderings that were cached without it depend on the helm that made them.
_RENDERING_FORMAT = 2


@dataclass(frozen=True)
class Release:
    """All that a rendering depends on."""

    chart: Artifact
    namespace: str
    kubernetes: Version
    values: Mapping[str, Any]


def for_controller(files: Iterable[Artifact]) -> Artifact:
    """Upstream's archive of the helm that runs here."""
    arch = state.ARCHITECTURES.get(platform.machine()) if platform.system() == "Linux" else None
    for file in files:
        if (file.name, file.arch) == ("helm", arch):
            return file
    raise Invalid(
        f"needs helm, which is not on the controller's PATH, and Slipway has none for {platform.system()} on"
        f" {platform.machine()} with these settings. Install helm 3 or later."
    )


def render(
    release: Release, cache: Path, obtain_helm: Callable[[], Artifact], validate: Callable[[list[k8s.Object]], None]
) -> list[k8s.Object]:
    """A rendering that passes `validate` is cached, so that the same release needs helm only once."""
    chart = release.chart
    values = as_json(release.values)
    key = fingerprint(_RENDERING_FORMAT, chart.name, chart.sha256, release.namespace, release.kubernetes, values)
    cached = cache / "renderings" / f"{key}.json"
    with downloads.locked(cached):
        with suppress(OSError, ValueError):
            return list(json.loads(cached.read_bytes()))
        with opened(cached.parent, obtain_helm) as helm:
            text = as_json(manifest.of_helm(_template(helm, release)))
        objects: list[k8s.Object] = json.loads(text)
        with manifest.known_shape():
            validate(objects)
        disk.write(str(cached), text, 0o600)
    return objects


def as_json(data: Any) -> str:
    # helm reads it as YAML, which has no surrogate pairs.
    return json.dumps(data, ensure_ascii=False, default=str)


def _unpack(archive: Artifact, folder: str) -> str:
    name = f"linux-{archive.arch}/helm"
    try:
        with tarfile.open(archive.path) as tar:
            if content := tar.extractfile(name):
                disk.write_stream(f"{folder}/helm", content, 0o700)
    except (tarfile.TarError, KeyError):
        raise Invalid(f"needs helm, and the archive of {archive} has no {name}. Install helm 3 or later.") from None
    return f"{folder}/helm"


def _template(helm: Helm, release: Release) -> bytes:
    chart, values = chart_defaults.split(release.chart.path, release.values, helm.scratch)
    where = (f"--namespace={release.namespace}", f"--kube-version={release.kubernetes}")
    arguments = ("template", release.chart.name, *chart, "--values=-", "--include-crds", "--skip-tests", *where)
    return helm.run(*arguments, stdin=as_json(values), failure="cannot be rendered. Check it, and its values.")


@dataclass(frozen=True)
class Helm:
    binary: str
    scratch: str

    def run(self, *arguments: str, failure: str, stdin: str = "", env: Mapping[str, str] | None = None) -> bytes:
        # The user's own plugins, repositories and clusters play no part.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HELM_")}
        environment |= {f"HELM_{name}_HOME": self.scratch for name in ("CACHE", "CONFIG", "DATA")}
        environment |= {"KUBECONFIG": f"{self.scratch}/kubeconfig", **(env or {})}
        try:
            result = subprocess.run(
                [self.binary, *arguments],
                input=stdin.encode(),
                env=environment,
                capture_output=True,
                timeout=120,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Invalid(f"needs helm, and {self.binary} does not run: {error}. Install helm 3 or later.") from None
        if result.returncode:
            stderr = result.stderr.decode(errors="replace").partition("Use --debug")[0]
            raise Invalid(f"{failure} helm said: {process.last_lines(stderr)}")
        return result.stdout


@contextmanager
def opened(cache: Path, obtain_helm: Callable[[], Artifact]) -> Iterator[Helm]:
    # Not below /tmp, from which binaries may be forbidden to run.
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        yield Helm(shutil.which("helm") or _unpack(obtain_helm(), scratch), scratch)
