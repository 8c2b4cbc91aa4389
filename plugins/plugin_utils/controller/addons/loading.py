"""All that is applied beside the network, in order: the cloud's objects, the RuntimeClasses and the add-ons."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ....module_utils.shared.k8s import Object
from ....module_utils.shared.operations.addons import ABSENT
from ...addons import built_in, cloud
from ...artifacts import releases
from ...artifacts.catalog import Artifact, Artifacts, Part
from ...base.files import fingerprint
from ...base.problems import Finding, Invalid, Refusal, some, warning
from ...formats import addons, api_kinds, kinds, manifest, sources
from ...model import kubespray
from ...model.inventory import Spec
from ...settings.addon_entries import Addon
from ...settings.table import Settings
from .. import sourcing
from . import addon_files, chart_files, chart_rendering


@dataclass(frozen=True)
class Loaded:
    part: Part
    # Empty for a chart, whose objects helm makes.
    objects: list[Object] = field(default_factory=list)
    addon: Addon | None = None
    # Its chart, or upstream's manifest.
    file: Artifact | None = None
    release: chart_rendering.Release | None = None
    # Those that its CRDs add.
    api_versions: Sequence[str] = ()
    warnings: Sequence[str] = ()

    def rendered(self, artifacts: Artifacts, settings: Settings) -> list[Object]:
        return self.release.render(artifacts, settings) if self.release else self.objects


def _surveyed(loaded: Loaded, survey: chart_rendering.Survey, known: Container[str] = ()) -> Loaded:
    """With the images that a bundle is to hold for it, beside the `known` ones."""
    added = loaded.addon.images if loaded.addon else ()
    omitted = loaded.addon.omitted_images if loaded.addon else ()
    named = [image for image in (*survey.images, *survey.guessed_images) if image not in known]
    matches = {name: [image for image in named if name in (image, kinds.without_tag(image))] for name in omitted}
    left_out = {image for images in matches.values() for image in images}
    images = tuple(dict.fromkeys([*(image for image in named if image not in left_out), *added]))
    guessed = tuple(each for each in survey.guessed_images.items() if each[0] in images and each[0] not in added)
    unmatched = [f"names no image {name}. Correct its `omit_images`." for name in omitted if not matches[name]]
    part = replace(loaded.part, own_images=images, guessed_images=guessed)
    return replace(loaded, part=part, api_versions=survey.api_versions, warnings=[*loaded.warnings, *unmatched])


def _plain(name: str, objects: list[Object], addon: Addon | None = None) -> Loaded:
    return _surveyed(Loaded(Part(name, fingerprint(objects)), objects, addon), chart_rendering.Survey.of(objects))


def _built_in(name: str, addon: Addon, artifacts: Artifacts, settings: Settings) -> Loaded:
    file = None
    if addon.name in releases.ADDONS:
        offered = artifacts.files if artifacts.offline else [releases.manifest(addon.name, settings, sourcing.pinned())]
        if not (files := [file for file in offered if (file.kind, file.name) == ("addon", addon.name)]):
            raise Invalid("is not in slipway_bundle. Build that again with this inventory's settings.")
        file = sourcing.obtain(files[0], artifacts, settings)
    upstream = manifest.load(Path(file.path).read_bytes()) if file else []
    objects, images, warnings = built_in.edit(upstream, addon, settings)
    bundled = {each.reference for each in artifacts.files}
    if artifacts.offline and (missing := [image for image in images if image not in bundled]):
        raise Invalid(f"needs {some(missing)}, and slipway_bundle lacks that. Build it again with this inventory.")
    volume_dir = built_in.volume_dir(addon)
    part = Part(name, fingerprint(objects), built_in=addon.name, upstream_images=images, volume_dir=volume_dir)
    known = {sources.relocated(image, settings.image_repository) for image in images}
    return _surveyed(Loaded(part, objects, addon, file, warnings=warnings), chart_rendering.Survey.of(objects), known)


def _one(name: str, addon: Addon, artifacts: Artifacts, settings: Settings, earlier: list[Loaded]) -> Loaded | None:
    """An absent add-on, a chart or a built-in add-on. None for a manifest of the user's."""
    if addon.is_absent:
        return Loaded(Part(name, ABSENT), addon=addon)
    if chart := addon.chart:
        file = chart_files.find(chart, artifacts, settings)
        part = Part(name, fingerprint(file.sha256, chart.namespace, chart_rendering.values_of(chart)), chart.namespace)
        served = [*api_kinds.defined_by(artifacts.network), *(api for each in earlier for api in each.api_versions)]
        release = chart_rendering.Release(addon.name, chart, file, served)
        return _surveyed(Loaded(part, addon=addon, file=file, release=release), release.survey(artifacts, settings))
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
    loaded = [_plain(cloud.PART, manifests[cloud.PART], settings.cloud_manifest)] if cloud.PART in manifests else []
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
            one = _one(name, addon, artifacts, settings, loaded)
            if one := one or (_plain(name, manifests[name], addon) if name in manifests else None):
                loaded.append(one)
                findings += (warning(None, f"{label}, which {text}") for text in one.warnings)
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
