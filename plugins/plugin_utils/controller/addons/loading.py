"""All that is applied beside the network, in order: the cloud's objects, the RuntimeClasses and the add-ons."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from ....module_utils.shared.k8s import Object
from ....module_utils.shared.operations.addons import ABSENT
from ...addons import built_in, cloud
from ...artifacts import releases
from ...artifacts.catalog import Artifact, Artifacts, Part
from ...base.files import fingerprint
from ...base.problems import Finding, Invalid, Refusal, some, warning
from ...formats import addons, manifest, sources
from ...model import kubespray
from ...model.inventory import Spec
from ...settings.addon_entries import Addon
from ...settings.table import Settings
from .. import sourcing
from . import addon_files, chart_files


@dataclass(frozen=True)
class Loaded:
    part: Part
    # Empty for a chart, whose objects helm makes.
    objects: list[Object] = field(default_factory=list)
    addon: Addon | None = None
    # Its chart, or upstream's manifest.
    file: Artifact | None = None

    def rendered(self, artifacts: Artifacts, settings: Settings) -> list[Object]:
        if not (self.addon and self.addon.chart and self.file):
            return self.objects
        return chart_files.render(self.addon.name, self.addon.chart, self.file, artifacts, settings)


def _plain(name: str, objects: list[Object], addon: Addon | None = None) -> Loaded:
    return Loaded(Part(name, fingerprint(objects), own_images=tuple(addons.images(objects))), objects, addon)


def _built_in(name: str, addon: Addon, artifacts: Artifacts, settings: Settings) -> Loaded:
    file = None
    if addon.name in releases.ADDONS:
        offered = artifacts.files if artifacts.offline else [releases.manifest(addon.name, settings, sourcing.pinned())]
        if not (files := [file for file in offered if (file.kind, file.name) == ("addon", addon.name)]):
            raise Invalid("is not in slipway_bundle. Build that again with this inventory's settings.")
        file = sourcing.obtain(files[0], artifacts, settings)
    objects, images = built_in.edit(manifest.load(Path(file.path).read_bytes()) if file else [], addon, settings)
    bundled = {each.reference for each in artifacts.files}
    if artifacts.offline and (missing := [image for image in images if image not in bundled]):
        raise Invalid(f"needs {some(missing)}, and slipway_bundle lacks that. Build it again with this inventory.")
    own = set(addons.images(objects)) - {sources.relocated(image, settings.image_repository) for image in images}
    part = Part(name, fingerprint(objects), built_in=addon.name, upstream_images=images, own_images=tuple(sorted(own)))
    return Loaded(part, objects, addon, file)


def _one(name: str, addon: Addon, artifacts: Artifacts, settings: Settings) -> Loaded | None:
    """An absent add-on, a chart or a built-in add-on. None for a manifest of the user's."""
    if addon.is_absent:
        return Loaded(Part(name, ABSENT), addon=addon)
    if chart := addon.chart:
        file = chart_files.find(chart, artifacts, settings)
        inputs = fingerprint(file.sha256, chart.namespace, chart_files.values_of(chart))
        images = tuple(chart_files.images(addon.name, chart, file, artifacts, settings))
        return Loaded(Part(name, inputs, chart.namespace, own_images=images), addon=addon, file=file)
    return _built_in(name, addon, artifacts, settings) if addon_files.is_built_in(addon) else None


def _with_helm(artifacts: Artifacts, settings: Settings) -> Artifacts:
    has_helm = artifacts.offline or any(file.kind == "tool" for file in artifacts.files)
    if has_helm or not any(addon.chart for addon in settings.addons):
        return artifacts
    return replace(artifacts, files=(*artifacts.files, *releases.tools(artifacts.version, settings, sourcing.pinned())))


def load(spec: Spec, artifacts: Artifacts, *, for_bundle: bool = False) -> tuple[list[Loaded], list[Finding]]:
    settings = spec.common
    artifacts = _with_helm(artifacts, settings)
    manifests, findings = (addon_files.read if for_bundle else addon_files.load)(settings, artifacts.version)
    loaded = [_plain(cloud.PART, manifests[cloud.PART])] if cloud.PART in manifests else []
    try:
        classes = built_in.runtime_classes(spec.settings[host] for host in spec.roster.hosts)
        loaded += [_plain(addons.RUNTIME_CLASSES, classes)] if classes else []
    except Invalid as error:
        findings.append(Finding(None, f"slipway_runtime_classes {error}"))
    for addon in (addon for addon in (*spec.switched_on, *settings.addons) if addon.suits(artifacts.version)):
        name = addons.PREFIX + addon.name
        is_switched = addon in spec.switched_on
        label = f"kubespray's variables turn on {addon.name}" if is_switched else f"slipway_addons holds {addon.name}"
        try:
            if one := _one(name, addon, artifacts, settings):
                loaded.append(one)
            elif name in manifests:
                loaded.append(_plain(name, manifests[name], addon))
        except Invalid as error:
            findings.append(Finding(None, f"{label}, which {error}", setting=kubespray.SWITCHES if is_switched else ""))
        except (Refusal, OSError) as error:
            findings.append(Finding(None, f"{label}. {error}", setting=kubespray.SWITCHES if is_switched else ""))
    return loaded, findings


def with_addons(artifacts: Artifacts, spec: Spec, *, for_bundle: bool = False) -> tuple[Artifacts, list[Finding]]:
    loaded, findings = load(spec, artifacts, for_bundle=for_bundle)
    artifacts = _with_helm(artifacts, spec.common)
    files = [] if artifacts.offline else [each.file for each in loaded if each.file]
    parts = tuple(each.part for each in loaded)
    artifacts = replace(artifacts, files=tuple(dict.fromkeys([*artifacts.files, *files])), addons=parts)
    bundled = {file.reference for file in artifacts.files}
    if artifacts.offline and (missing := [image for image in artifacts.own_images if image not in bundled]):
        text = f"slipway_bundle lacks the add-ons' {some(missing)}. Nodes must pull that from a registry."
        findings.append(warning(None, text))
    return artifacts, findings
