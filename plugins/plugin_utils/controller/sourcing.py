"""Finding the artifacts for some settings, and downloading and verifying the files that the plan will send."""

import json
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from ...module_utils.host import disk
from ...module_utils.shared.k8s import Object
from ...module_utils.shared.version import Version
from ..artifacts import bundle, releases
from ..artifacts.catalog import OPTIONAL_BINARIES, Artifact, Artifacts
from ..base.problems import Finding, Invalid, Refusal, refuse_if_any, sentences
from ..cni import cilium, upstream_cni
from ..formats import manifest, sources
from ..formats.kinds import Endpoint
from ..model.inventory import Spec
from ..planning.checks import network_checks
from ..planning.plan import Inputs
from ..settings import endpoint
from ..settings.table import TABLE, Settings
from . import bundle_files, chart_archive, chart_switches, helm
from .downloads import Downloader

CHECKSUMS = Path(__file__).with_name("checksums.json")
DEFAULT_CNI = "calico"
_OLDEST_KUBERNETES = Version(1, 31, 0)
# Without these there is no telling what to fetch, or from where.
_SOURCE_SETTINGS = {
    "bundle",
    "version",
    "cni",
    "cni_source",
    "mirror",
    "cache_dir",
    "checksums",
    "program_versions",
    "trusted_cas",
    "bundle_signers",
    "bundle_checksum",
}


def pinned() -> dict[str, str]:
    return dict(json.loads(CHECKSUMS.read_text()))


def about_bundle(settings: Settings, sentence: str) -> Finding:
    return Finding(None, f"slipway_bundle {sources.public(settings.bundle or '')} {sentence}")


def find(settings: Settings, invalid: Collection[str] = ()) -> tuple[Artifacts | None, list[Finding]]:
    if "bundle" not in invalid and "version" not in invalid and not (settings.bundle or settings.version):
        text = "slipway_version is not set. Give a Kubernetes release, such as 1.36.4, or a slipway_bundle."
        return None, [Finding(None, text)]
    if _SOURCE_SETTINGS & set(invalid):
        return None, []
    artifacts, findings = without_network(settings)
    if artifacts is None:
        return None, findings
    artifacts, more = with_network(artifacts, settings)
    return artifacts, findings + more


def without_network(settings: Settings) -> tuple[Artifacts | None, list[Finding]]:
    return _from_bundle(settings, settings.bundle) if settings.bundle else from_upstream(settings)


def from_upstream(settings: Settings) -> tuple[Artifacts | None, list[Finding]]:
    if settings.version is None:
        return None, [Finding(None, "slipway_version is not set. Give a Kubernetes release, such as 1.36.4.")]
    return upstreams(settings.version, settings), []


def upstreams(version: Version, settings: Settings) -> Artifacts:
    cni = settings.cni or DEFAULT_CNI
    files = releases.files_for(version, cni, settings, pinned())
    return Artifacts(version, cni, tuple(files), kubeadm_images=(), offline=False)


def _from_bundle(settings: Settings, location: str) -> tuple[Artifacts | None, list[Finding]]:
    try:
        artifacts = bundle_files.open_bundle(location, settings)
    except Invalid as error:
        return None, [about_bundle(settings, str(error))]
    except OSError as error:
        return None, [about_bundle(settings, f"cannot be read into slipway_cache_dir {settings.cache_dir}: {error}.")]
    try:
        TABLE["cni"].kind.parse(settings.cni or artifacts.cni)
    except Invalid as error:
        return None, [about_bundle(settings, f"is for the network {artifacts.cni}, which {error}")]
    if forged := list(bundle.against_pins(artifacts, pinned() | settings.checksums)):
        return None, [about_bundle(settings, text) for text in forged]
    findings = []
    if settings.version not in (None, artifacts.version):
        hint = "Remove slipway_version, or use a bundle of that version."
        problem = f"holds {artifacts.version}, but slipway_version is {settings.version}. {hint}"
        findings.append(about_bundle(settings, problem))
    for name, version in settings.program_versions.items():
        bundled = {file.version for file in artifacts.files if file.name == name}
        # A bundle has helm or a runtime only if its settings need that, and a host that lacks one says so.
        if version != "none" and bundled != {version} and (bundled or name in OPTIONAL_BINARIES):
            problem = f"does not hold {name} {version}, which slipway_program_versions asks for. Build it again."
            findings.append(about_bundle(settings, problem))
    return replace(artifacts, cni=settings.cni or artifacts.cni), findings


def with_network(artifacts: Artifacts, settings: Settings) -> tuple[Artifacts, list[Finding]]:
    """Read and edit the network's manifest, which also tells its images."""
    return _with_network(artifacts, settings, endpoint.of(settings))


def with_network_settled(inputs: Inputs) -> Inputs:
    """The network's manifest was edited before any host was read, and two of its defaults come from the hosts."""
    spec, artifacts = with_recorded_encapsulation(inputs.spec, inputs.artifacts, inputs.records)
    is_open = (
        artifacts
        and network_checks.mtu_needs_settling(artifacts.cni, spec.common)
        and "cni_interface" not in spec.invalid
    )
    if artifacts and artifacts.network and is_open and (mtu := network_checks.mtu_of_cluster(inputs.observed)):
        spec = spec.with_settings(cni_mtu=mtu)
        artifacts, findings = with_network(artifacts, spec.common)
        spec = spec.with_findings([*findings, *network_checks.check_mtu(inputs.observed, mtu)])
    return replace(inputs, spec=spec, artifacts=artifacts)


def with_recorded_encapsulation(
    spec: Spec, artifacts: Artifacts | None, records: Iterable[Mapping[str, str]]
) -> tuple[Spec, Artifacts | None]:
    """Where no encapsulation is named, Calico keeps that of the first of these records of fixed settings."""
    recorded = next((record.get("cni_encapsulation") for record in records if record.get("cni") == "calico"), None)
    if not (artifacts and artifacts.cni == "calico") or spec.common.cni_encapsulation or recorded in (None, "vxlan"):
        return spec, artifacts
    spec = spec.with_settings(cni_encapsulation=recorded)
    artifacts, findings = with_network(artifacts, spec.common)
    return spec.with_findings(findings), artifacts


def standalone_network(settings: Settings, api: Endpoint | None) -> tuple[Object, ...]:
    """The network's objects with no cluster around them."""
    cni = settings.cni or DEFAULT_CNI
    version = settings.version or _OLDEST_KUBERNETES
    files = tuple(releases.of_network(version, cni, settings, pinned()))
    artifacts, findings = _with_network(Artifacts(version, cni, files, (), offline=False), settings, api)
    refuse_if_any(replace(finding, text=finding.text.replace("slipway_", "")) for finding in findings)
    return artifacts.network


def _with_network(artifacts: Artifacts, settings: Settings, api: Endpoint | None) -> tuple[Artifacts, list[Finding]]:
    findings = [Finding(None, text) for text in upstream_cni.complaints(artifacts.cni, settings, api)]
    if findings or artifacts.cni not in releases.MANIFESTS:
        return artifacts, findings
    noun = "chart" if artifacts.cni in releases.CHARTS else "manifest"
    label = f"slipway_cni_source {settings.cni_source}" if settings.cni_source else f"The {noun} of {artifacts.cni}"
    files = [file for file in artifacts.files if (file.kind, file.name) == ("manifest", artifacts.cni)]
    if not files and not settings.cni_source:
        problem = f"has no {noun} of {artifacts.cni}. Build it again with this slipway_cni."
        return artifacts, [about_bundle(settings, problem)]
    try:
        source = _local_copy(artifacts, settings) if settings.cni_source else obtain(files[0], artifacts, settings)
        objects = _objects(source, artifacts, settings, api)
        images = upstream_cni.images(objects)
        edited = tuple(upstream_cni.edit(artifacts.cni, objects, settings, api))
    except Refusal as refusal:
        return artifacts, [Finding(None, reason) for reason in refusal.reasons]
    except Invalid as error:
        return artifacts, [Finding(None, f"{label} {error}")]
    except OSError as error:
        if Path(error.filename or "").is_relative_to(Downloader(settings).cache):
            return artifacts, [_about_cache(settings, error)]
        return artifacts, [Finding(None, f"{label} cannot be read: {error.strerror}.")]
    others = (file for file in artifacts.files if file.kind != "manifest")
    return replace(artifacts, files=(*others, source), network=edited, network_images=images), []


def _local_copy(artifacts: Artifacts, settings: Settings) -> Artifact:
    cni = artifacts.cni
    path = Path(settings.cni_source or "").expanduser().absolute()
    if cni in releases.CHARTS and path.is_dir():
        path = chart_archive.pack(path, Downloader(settings).cache, lambda: helm_for(artifacts, settings))
    return Artifact("manifest", cni, "", str(path), disk.file_digest(str(path)), path.stat().st_size, "local")


def _objects(source: Artifact, artifacts: Artifacts, settings: Settings, api: Endpoint | None) -> list[Object]:
    if source.name not in releases.CHARTS:
        return manifest.load(Path(source.path).read_bytes())
    values = cilium.values(settings, api)
    if settings.cilium_values:
        chart_switches.refuse_false_texts(source.path, values, "slipway_cilium_values")
    return helm.render(
        helm.Release(source, cilium.NAMESPACE, artifacts.version, values),
        Downloader(settings).cache,
        obtain_helm=lambda: helm_for(artifacts, settings),
        validate=cilium.refuse_keys,
    )


def helm_for(artifacts: Artifacts, settings: Settings) -> Artifact:
    return obtain(helm.for_controller(artifacts.files), artifacts, settings)


def obtain(artifact: Artifact, artifacts: Artifacts, settings: Settings) -> Artifact:
    ready, findings = fetch([artifact], artifacts, settings)
    if reasons := sentences(findings, fatal=True):
        raise Refusal(*reasons)
    return ready[0]


def _about_cache(settings: Settings, error: OSError) -> Finding:
    return Finding(
        None, f"slipway_cache_dir {settings.cache_dir} cannot be written: {error.strerror}. Choose another directory."
    )


def fetch(files: Iterable[Artifact], artifacts: Artifacts, settings: Settings) -> tuple[list[Artifact], list[Finding]]:
    """Download what is not on the controller, and check what is. Return those that now have a file."""
    wanted = set(files)
    downloader = Downloader(settings)
    local = [file for file in wanted if not file.url]
    findings = [about_bundle(settings, sentence) for sentence in bundle_files.damage(local)]

    def download(artifact: Artifact) -> Artifact | None:
        try:
            return downloader.obtain(artifact)
        except Invalid as error:
            findings.append(Finding(None, str(error)))
        except OSError as error:
            findings.append(_about_cache(settings, error))
        return None

    with ThreadPoolExecutor(4) as pool:
        fetched = list(pool.map(download, (file for file in wanted if file.url)))
    return [*local, *filter(None, fetched)], findings


def with_files(artifacts: Artifacts, ready: Iterable[Artifact]) -> Artifacts:
    """The artifacts with the paths of these files."""
    by_url = {file.url: file for file in ready if file.url}
    return replace(artifacts, files=tuple(by_url.get(file.url, file) for file in artifacts.files))
