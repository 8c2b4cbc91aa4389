"""An add-on's chart: found on the controller, in the bundle or in its repository."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ....module_utils.host import disk
from ...artifacts.catalog import Artifact, Artifacts
from ...base import files
from ...base.problems import Invalid
from ...formats import sources
from ...settings.addon_entries import OCI, Chart
from ...settings.table import Settings
from .. import chart_archive, helm, skopeo, sourcing
from ..downloads import Downloader, locked, proxy_variables

# helm looks a login up as Docker does.
_LOGIN_KEYS = {"docker.io": "https://index.docker.io/v1/"}
_NEEDS_CHECKSUM = "has a chart that would come without TLS. Give the SHA-256 of its .tgz in `checksum`, or use https."


def _name(chart: Chart) -> str:
    """The chart's name in a bundle. Two repositories may have charts of one name."""
    source = chart.source if chart.is_remote else str(Path(chart.source))
    readable = re.sub(r"[^\w.-]+", "-", source.rpartition("/")[2])
    return f"{readable}-{files.fingerprint(sources.public(chart.repo), source)[:8]}"


def find(chart: Chart, artifacts: Artifacts, settings: Settings) -> Artifact:
    """A path that the controller has wins over the bundle's copy."""
    path = Path(chart.source).expanduser().absolute()
    cache = Downloader(settings).cache
    name = _name(chart)
    wanted = chart.version.lstrip("v")
    if artifacts.offline and (chart.is_remote or not path.exists()):
        for file in artifacts.files:
            if (file.kind, file.name) == ("chart", name) and wanted in ("", file.version.lstrip("v")):
                return _of_bundle(file, chart, artifacts, settings)
        if chart.is_remote:
            text = f"needs the chart {chart.source} {chart.version}, and slipway_bundle lacks it. Build it again."
            raise Invalid(text)
    if chart.is_remote:
        if _has_no_tls(chart, settings) and not chart.checksum:
            raise Invalid(_NEEDS_CHECKSUM)
        path = cache / "charts" / f"{name}-{chart.version}.tgz"
        with locked(path):
            if not path.exists():
                _pull(chart, path, artifacts, settings)
    elif not path.exists():
        raise Invalid(f"has the chart {path}, which is not on the controller. For one in a repository, add `repo`.")
    elif path.is_dir():
        path = chart_archive.pack(path, cache, lambda: sourcing.helm_for(artifacts, settings))
    _, version = chart_archive.identity(path)
    digest = disk.file_digest(str(path))
    if chart.checksum not in ("", digest):
        if chart.is_remote:
            path.unlink()
        raise Invalid(f"has a chart whose SHA-256 is {digest}, and not its `checksum`. Check where it came from.")
    if wanted not in ("", version.lstrip("v")):
        raise Invalid(f"has the version {chart.version}, and its chart is {version}. Make them agree.")
    return Artifact("chart", name, "", str(path), digest, path.stat().st_size, version)


def _of_bundle(file: Artifact, chart: Chart, artifacts: Artifacts, settings: Settings) -> Artifact:
    if chart.checksum not in ("", file.sha256):
        raise Invalid(
            f"has a chart in slipway_bundle whose SHA-256 is {file.sha256}, and not its `checksum`. Build the bundle"
            " again."
        )
    return sourcing.obtain(file, artifacts, settings)


def _has_no_tls(chart: Chart, settings: Settings) -> bool:
    if chart.repo:
        return sources.is_plain_http(chart.repo)
    return settings.registries.get(_registry_of(chart.source), sources.Registry()).plain_http


def _registry_of(reference: str) -> str:
    return sources.registry_name(reference.removeprefix(OCI).partition("/")[0])


def _pull(chart: Chart, target: Path, artifacts: Artifacts, settings: Settings) -> None:
    with helm.opened(target.parent, lambda: sourcing.helm_for(artifacts, settings)) as program:
        folder = Path(program.scratch)
        env = proxy_variables(settings)
        failure = "cannot be downloaded."
        if settings.trusted_cas:
            # helm's own option would replace the system's CAs. Go reads this folder beside their file.
            disk.write(f"{folder}/cas/own.crt", settings.trusted_cas, 0o600)
            env["SSL_CERT_DIR"] = f"{folder}/cas"
        if chart.repo:
            _add_repository(chart.repo, folder)
            program.run("repo", "update", failure=failure, env=env)
            if not chart.checksum and _is_listed_without_tls(chart, folder / "repository/own-index.yaml"):
                raise Invalid(_NEEDS_CHECKSUM)
        source = [f"own/{chart.source}"] if chart.repo else list(_of_registry(chart.source, settings, folder))
        program.run("pull", *source, f"--version={chart.version}", f"--destination={folder}", failure=failure, env=env)
        next(folder.glob("*.tgz")).replace(target)


def _is_listed_without_tls(chart: Chart, index: Path) -> bool:
    """helm follows an index to any address, and does not compare the index's digest."""
    address = rf"\bhttp://\S*{re.escape(chart.source)}-v?{re.escape(chart.version.lstrip('v'))}\.tgz"
    return bool(re.search(address, disk.read(str(index)) or ""))


def _add_repository(address: str, folder: Path) -> None:
    """The repository goes in a file, for its address may hold a password."""
    parts = urlsplit(address)
    entry = {
        "name": "own",
        "url": parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl(),
        "username": unquote(parts.username or ""),
        "password": unquote(parts.password or ""),
    }
    disk.write(f"{folder}/repositories.yaml", json.dumps({"repositories": [entry]}), 0o600)


def _of_registry(reference: str, settings: Settings, folder: Path) -> Iterator[str]:
    host = _registry_of(reference)
    registry = settings.registries.get(host, sources.Registry())
    if registry.username:
        disk.write(f"{folder}/registry/config.json", skopeo.auth_file(_LOGIN_KEYS.get(host, host), registry), 0o600)
    yield reference
    if registry.plain_http:
        yield "--plain-http"
    if registry.skip_verify:
        yield "--insecure-skip-tls-verify"
