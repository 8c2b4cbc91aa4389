"""Reading the manifests of add-ons and of the cloud's controller. They may hold Secrets, so none is kept."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ...module_utils.shared.k8s import Object
from ...module_utils.shared.version import Version
from ..addons import cloud, cloud_controller
from ..artifacts.catalog import Artifacts
from ..base.files import fingerprint
from ..base.problems import Finding, Invalid, some, warning
from ..formats import addons, sources, values
from ..formats.addons import Addon
from ..settings.table import Settings
from .user_files import read_text

_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")


def _text(path: Path) -> str:
    return read_text(path, addons.SCALE * values.MOST_TEXT)


def _files(path: Path, within: tuple[Path, ...] = ()) -> list[Path]:
    """The file itself, those that a folder's kustomization lists, or else all of the folder's."""
    if not path.is_dir():
        return [path]
    listing = next((path / name for name in _KUSTOMIZATIONS if (path / name).is_file()), None)
    if listing is None:
        return sorted(each for each in path.glob("*") if each.suffix in (".yaml", ".yml", ".json"))
    if path.resolve() in within:
        raise Invalid(f"has {listing}, which lists itself. Correct it.")
    text = _text(listing)
    with _naming(listing):
        names = addons.resources_in(text)
    return [file for name in names for file in _files(path / name, (*within, path.resolve()))]


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise Invalid(f"has {path}, which {error}") from None


def _objects(addon: Addon) -> list[Object]:
    if sources.is_url(addon.manifest):
        raise Invalid("is an address. Download it beside the inventory, where it cannot change unseen.")
    found = addons.objects_in(addon.manifest) if addon.is_text else []
    for path in () if addon.is_text else _files(Path(addon.manifest).expanduser()):
        text = _text(path)
        with _naming(path):
            found += addons.objects_in(text)
    if not found:
        raise Invalid("holds no object.")
    found = addons.in_order(addons.patched(found, addon.patches))
    addons.images(found)
    return found


def load(settings: Settings, version: Version) -> tuple[dict[str, list[Object]], list[Finding]]:
    """The objects of each part, in the order in which the parts are applied."""
    parts, findings = read(settings, version)
    others = [each for part, objects in parts.items() if part != cloud.PART for each in objects]
    for each in cloud_controller.fit(parts.get(cloud.PART, []), others, settings):
        findings.append(replace(each, text=f"slipway_cloud_manifest {each.text}"))
    return parts, findings


def read(settings: Settings, version: Version) -> tuple[dict[str, list[Object]], list[Finding]]:
    """The same, with the cloud's manifest not yet fitted to the cluster. A bundle needs no more."""
    parts, findings = {cloud.PART: cloud.secrets(settings)}, []
    wanted = [(cloud.PART, "slipway_cloud_manifest", settings.cloud_manifest)]
    wanted += [
        (addons.PREFIX + each.name, f"slipway_addons holds {each.name}, which", each) for each in settings.addons
    ]
    for part, label, addon in wanted:
        try:
            if addon and addon.suits(version):
                if part in parts and part != cloud.PART:
                    raise Invalid(f"is there twice for {version}. Rename one, or narrow its `kubernetes` versions.")
                # Upstream's manifest may hold an example under the name of the cloud's Secret.
                own = {(each["kind"], each["metadata"]["name"]): each for each in parts.get(part, ())}
                others = [each for each in _objects(addon) if (each["kind"], each["metadata"]["name"]) not in own]
                parts[part] = [*own.values(), *others]
        except Invalid as error:
            findings.append(Finding(None, f"{label} {error}"))
    return {part: objects for part, objects in parts.items() if objects}, findings


def images(parts: dict[str, list[Object]]) -> list[str]:
    return addons.images(each for objects in parts.values() for each in objects)


def with_addons(artifacts: Artifacts, settings: Settings) -> tuple[Artifacts, list[Finding]]:
    parts, findings = load(settings, artifacts.version)
    held = {each.reference for each in artifacts.files}
    if artifacts.offline and (absent := [each for each in images(parts) if each not in held]):
        findings.append(
            warning(None, f"slipway_bundle lacks the add-ons' {some(absent)}. Nodes must pull that from a registry.")
        )
    return replace(artifacts, addons=tuple((part, fingerprint(objects)) for part, objects in parts.items())), findings
