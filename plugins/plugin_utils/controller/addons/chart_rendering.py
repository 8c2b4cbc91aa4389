"""An add-on's chart with its values, rendered by helm with no cluster to look at."""

import itertools
import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ....module_utils.host import disk
from ....module_utils.shared.k8s import Object
from ...artifacts.catalog import Artifact, Artifacts
from ...base import files
from ...base.problems import Invalid, prefixed
from ...formats import addon_images, addons, api_kinds, kubeadm_fields, manifest, values
from ...settings.addon_entries import Chart
from ...settings.table import Settings
from .. import chart_archive, chart_switches, helm, sourcing, user_files
from ..downloads import Downloader, locked

_SURVEY_FORMAT = 1
_UNRENDERED = "cannot be rendered. Check its values, and name in `api_versions` any API that it asks the cluster for."
_CRD_FILE = re.compile(r"(charts/[^/]+/)*crds/.*\.(ya?ml|json)")


def values_text(chart: Chart) -> str:
    """A file goes to helm as it is."""
    if isinstance(chart.values, dict):
        return helm.as_json(chart.values)
    with prefixed(f"has the values {chart.values}, a file that"):
        return user_files.read_text(Path(chart.values).expanduser())


def values_of(chart: Chart) -> dict[str, Any]:
    if isinstance(chart.values, dict):
        return chart.values
    text = values_text(chart)
    with prefixed(f"has the values {chart.values}, a file that"):
        return values.of_chart(text)


@dataclass(frozen=True)
class Survey:
    """What is kept of a rendering, which may hold Secrets."""

    images: list[str]
    # Each with the place that names it.
    guessed_images: dict[str, str]
    # Those that its CRDs add.
    api_versions: list[str]

    @classmethod
    def of(cls, objects: list[Object]) -> "Survey":
        images = addon_images.of_containers(objects)
        guessed = {image: place for image, place in addon_images.guessed(objects).items() if image not in images}
        return cls(images, guessed, list(api_kinds.defined_by(objects)))


@dataclass(frozen=True)
class Release:
    name: str
    chart: Chart
    file: Artifact
    # Those that earlier add-ons bring.
    api_versions: Sequence[str]

    def render(self, artifacts: Artifacts, settings: Settings) -> list[Object]:
        """With its hooks."""
        return self._render(self._crds(), artifacts, settings)

    def _crds(self) -> list[Object]:
        """helm installs these before it renders the rest."""
        objects = []
        for path, text in chart_archive.files(self.file.path, "*crds/*").items():
            with prefixed(f"has a chart whose {path}"):
                objects += manifest.of_helm(text) if _CRD_FILE.fullmatch(path) else []
        return objects

    def _render(self, crds: list[Object], artifacts: Artifacts, settings: Settings) -> list[Object]:
        chart = self.chart
        served = [*api_kinds.built_in(artifacts.version.minor), *self.api_versions, *api_kinds.defined_by(crds)]
        arguments = [f"--namespace={chart.namespace}", f"--kube-version={artifacts.version}", "--skip-tests"]
        arguments += [f"--api-versions={version}" for version in dict.fromkeys([*served, *chart.api_versions])]
        arguments += ["--values=-", self.name, self.file.path]
        with helm.opened(Downloader(settings).cache, lambda: sourcing.helm_for(artifacts, settings)) as program:
            text = program.run("template", *arguments, stdin=values_text(chart), failure=_UNRENDERED)
        with prefixed("has a chart whose output"):
            objects = manifest.of_helm(text)
        for obj, key in itertools.product(objects, ("name", "namespace")):
            if isinstance(kubeadm_fields.at(obj, f"metadata.{key}"), (int, float)):
                raise Invalid(
                    f"has a chart that does not quote the {key} of the {addons.label(obj)}, so that"
                    f" {obj['metadata'][key]} is no text. Choose one with a letter."
                )
        return objects

    def survey(self, artifacts: Artifacts, settings: Settings) -> Survey:
        """It is cached, so that a run with nothing to change starts no helm."""
        chart = self.chart
        known = (self.api_versions, chart.api_versions, artifacts.version)
        key = files.fingerprint(_SURVEY_FORMAT, self.name, self.file.sha256, chart.namespace, known, values_text(chart))
        cached = Downloader(settings).cache / "charts" / f"{key}.json"
        with locked(cached):
            if not cached.exists():
                chart_switches.refuse_false_texts(self.file.path, values_of(chart), "its values")
                crds = self._crds()
                survey = Survey.of([*crds, *self._render(crds, artifacts, settings)])
                disk.write(str(cached), json.dumps(asdict(survey)), 0o600)
            return Survey(**json.loads(cached.read_text()))
