"""The artifacts of the releases that an upgrade passes through."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from ...module_utils.shared.version import Version
from ..artifacts import catalog, releases
from ..artifacts.catalog import Artifact, Artifacts
from ..base.problems import Finding, warning
from ..settings.table import Settings
from . import sourcing

_OF_A_RELEASE = (*catalog.KUBERNETES_BINARIES, "cri-o", "crictl")


def find(
    minors: Sequence[int], final: Artifacts, settings: Settings, running: Collection[Version], arches: Collection[str]
) -> tuple[list[Artifacts], list[Finding]]:
    """`running` are the releases of the masters, of which an interrupted run may have brought one half way."""
    listed: dict[int, tuple[Artifacts, Settings]] = {}
    findings: list[Finding] = []
    for entry in settings.upgrade_via:
        own = _settings_for(entry, settings)
        artifacts, said = sourcing.without_network(own)
        findings += map(_about_via, said)
        if artifacts:
            findings += _complaints(artifacts, final, listed)
            listed[artifacts.version.minor] = artifacts, own
    if any(finding.fatal for finding in findings):
        return [], findings

    ways = []
    known = [*releases.pinned_versions("kubeadm", sourcing.pinned()), *sorted(running)]
    for minor in minors:
        defaults = [version for version in known if version.minor == minor and not final.offline]
        if minor in listed:
            artifacts, own = listed[minor]
        elif defaults:
            own = _settings_for(defaults[-1], settings)
            artifacts = sourcing.upstreams(defaults[-1], own)
        else:
            findings.append(_lacking(minor, final))
            continue
        files = [file for file in artifacts.files if _is_of_release(file, artifacts) and file.arch in arches]
        # The address of a bundle's file holds only with that bundle's settings.
        files, damage = sourcing.fetch(files, artifacts, own) if artifacts.offline else (files, [])
        findings += map(_about_via, damage)
        ways.append(_in_place_of(final, artifacts, files))
    return ways, findings


def _settings_for(entry: Version | str, settings: Settings) -> Settings:
    """What names the target, or its own binaries, does not hold for a release on the way."""
    left_out = {name: version for name, version in settings.program_versions.items() if version == "none"}
    own = replace(settings, bundle_checksum=None, program_versions=left_out)
    return (
        replace(own, bundle=entry, version=None) if isinstance(entry, str) else replace(own, bundle=None, version=entry)
    )


def _about_via(finding: Finding) -> Finding:
    text = finding.text.replace("slipway_bundle ", "In slipway_upgrade_via, the bundle ", 1)
    return replace(finding, text=text, setting="upgrade_via")


def _complaints(way: Artifacts, final: Artifacts, listed: dict[int, tuple[Artifacts, Settings]]) -> list[Finding]:
    about = f"slipway_upgrade_via holds {way.version}"
    if final.offline and not way.offline:
        return [Finding(None, f"{about}, and an upgrade from slipway_bundle downloads nothing. Give its bundle.")]
    if way.version.minor in listed:
        return [Finding(None, f"{about} and {listed[way.version.minor][0].version}. Give one for each minor version.")]
    if way.version.minor >= final.version.minor and way.version != final.version:
        return [warning(None, f"{about}, which is not on the way to {final.version}, and is left out.")]
    return []


def _lacking(minor: int, final: Artifacts) -> Finding:
    subject = "a bundle of it" if final.offline else "a patch release of it, for the collection pins none"
    return Finding(None, f"The way to {final.version} leads through 1.{minor}. Give slipway_upgrade_via {subject}.")


def _is_of_release(file: Artifact, artifacts: Artifacts) -> bool:
    """An etcd may have another tag than kubeadm lists."""
    if file.kind == "image":
        return file.name == "etcd" or file.reference in artifacts.kubeadm_images
    return file.kind == "program" and file.name in _OF_A_RELEASE


def _in_place_of(final: Artifacts, way: Artifacts, files: Sequence[Artifact]) -> Artifacts:
    """The runtime, the network and the add-ons are the target's, so that none of them changes twice."""
    others = [file for file in final.files if not _is_of_release(file, final)]
    return replace(final, version=way.version, kubeadm_images=way.kubeadm_images, files=(*files, *others))
