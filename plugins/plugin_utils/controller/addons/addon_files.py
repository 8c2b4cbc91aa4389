"""Reading the manifests of add-ons and of the cloud's controller. They may hold Secrets, so none is kept."""

from dataclasses import replace
from pathlib import Path

from ....module_utils.shared.k8s import Object
from ....module_utils.shared.version import Version
from ...addons import cloud
from ...base import yaml_text
from ...base.problems import Finding, Invalid, prefixed, some, warning
from ...formats import addon_images, addons, sources
from ...settings import addon_entries
from ...settings.table import Settings
from ..user_files import read_text

_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")


def _text(path: Path) -> str:
    return read_text(path, addons.SCALE * yaml_text.MAX_TEXT)


def _is_manifest(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml", ".json")


def _files(path: Path, parents: tuple[Path, ...] = ()) -> list[Path]:
    """The file itself, those that a folder's kustomization lists, or else all of the folder's."""
    if path.suffix == ".tgz" or (path / "Chart.yaml").is_file():
        raise Invalid(f"has the Helm chart {path} as its manifest. Write {{name: NAME, chart: {path}}}.")
    if not path.is_dir():
        return [path]
    kustomization = next((path / name for name in _KUSTOMIZATIONS if (path / name).is_file()), None)
    if kustomization is None:
        if below := sorted({file.relative_to(path).parts[0] for file in filter(_is_manifest, path.glob("[!.]*/**/*"))}):
            raise Invalid(
                f"has manifests in the subdirectories {some(below)} of {path}, which are not read. List each as an"
                " add-on, or in a kustomization.yaml."
            )
        return sorted(filter(_is_manifest, path.glob("*")))
    if path.resolve() in parents:
        raise Invalid(f"has {kustomization}, which lists itself. Correct it.")
    text = _text(kustomization)
    with prefixed(f"has {kustomization}, which"):
        names = addons.resources_in(text)
    return [file for name in names for file in _files(path / name, (*parents, path.resolve()))]


def is_built_in(addon: addon_entries.Addon) -> bool:
    """A bare name is first of all a path."""
    is_bare = addon.manifest == addon.name and not Path(addon.manifest).exists()
    return addon.name in addon_entries.BUILT_IN and not addon.chart and (is_bare or not addon.manifest)


def _objects(addon: addon_entries.Addon) -> tuple[list[Object], list[str]]:
    """Also return the warnings of its patches."""
    if sources.is_url(addon.manifest):
        raise Invalid("is an address. Download it beside the inventory, where it cannot change unseen.")
    objects = addons.objects_in(addon.manifest) if addon.is_text else []
    for path in () if addon.is_text else _files(Path(addon.manifest).expanduser()):
        text = _text(path)
        with prefixed(f"has {path}, which"):
            objects += addons.objects_in(text)
    if not objects:
        raise Invalid("holds no object.")
    objects, warnings = addons.patched(objects, addon.patches)
    addon_images.of_containers(objects)
    return addons.in_order(objects), warnings


def load(settings: Settings, version: Version) -> tuple[dict[str, list[Object]], list[Finding]]:
    """The objects of each part, in the order in which the parts are applied."""
    parts, findings = read(settings, version)
    others = [obj for part, objects in parts.items() if part != cloud.PART for obj in objects]
    for finding in cloud.fit(parts.get(cloud.PART, []), others, settings):
        findings.append(replace(finding, text=f"slipway_cloud_manifest {finding.text}"))
    return parts, findings


def read(settings: Settings, version: Version) -> tuple[dict[str, list[Object]], list[Finding]]:
    """The objects of each part, with the cloud's manifest not yet fitted to the cluster. A bundle needs no more."""
    parts = {cloud.PART: cloud.secrets(settings)}
    findings: list[Finding] = []
    seen: set[str] = set()
    wanted = [(cloud.PART, "slipway_cloud_manifest", settings.cloud_manifest)]
    wanted += [
        (addons.PREFIX + addon.name, f"slipway_addons holds {addon.name}, which", addon) for addon in settings.addons
    ]
    for part, label, addon in wanted:
        if not (addon and addon.suits(version)):
            continue
        try:
            if part in seen:
                raise Invalid(f"is there twice for {version}. Rename one, or narrow its `kubernetes` versions.")
            seen.add(part)
            if not (addon.is_absent or addon.chart or is_built_in(addon)):
                # Upstream's manifest may hold an example under the name of the cloud's Secret.
                own = {(obj["kind"], obj["metadata"]["name"]): obj for obj in parts.get(part, ())}
                objects, warnings = _objects(addon)
                findings += (warning(None, f"{label} {text}") for text in warnings)
                others = [obj for obj in objects if (obj["kind"], obj["metadata"]["name"]) not in own]
                parts[part] = [*own.values(), *others]
        except Invalid as error:
            findings.append(Finding(None, f"{label} {error}"))
    return {part: objects for part, objects in parts.items() if objects}, findings
