"""Finding the supply for a spec, and proving the files that the plan will send."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ..inventory import Spec
from ..problems import Finding, Invalid
from ..supply import Artifact, Supply
from . import bundle_files


def find(spec: Spec) -> tuple[Supply | None, list[Finding]]:
    settings = spec.common
    if "bundle" in spec.invalid:
        return None, []
    if not settings.bundle:
        findings = [
            Finding(None, "slipway_bundle is not set, and this release installs only from a bundle. Give its path.")
        ]
        if settings.version is None and "version" not in spec.invalid:
            findings.append(
                Finding(None, "slipway_version is not set. Give a Kubernetes release, such as 1.34.3, or a bundle.")
            )
        return None, findings
    try:
        supply = bundle_files.open_bundle(settings.bundle)
    except (Invalid, OSError) as error:
        return None, [Finding(None, f"slipway_bundle {settings.bundle} {error}")]
    findings = []
    if settings.version not in (None, supply.version):
        findings.append(
            Finding(
                None,
                f"slipway_version is {settings.version}, but slipway_bundle {settings.bundle} holds {supply.version}."
                " Remove slipway_version, or use a bundle of that version.",
            )
        )
    return replace(supply, cni=settings.cni or supply.cni), findings


def prove(spec: Spec, artifacts: Iterable[Artifact]) -> list[Finding]:
    return [
        Finding(None, f"slipway_bundle {spec.common.bundle} {sentence}") for sentence in bundle_files.damage(artifacts)
    ]
