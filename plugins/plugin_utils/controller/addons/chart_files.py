"""An add-on's chart: found on the controller, in the bundle or in its repository, and rendered."""

import io
import json
import re
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from ....module_utils.host import disk
from ....module_utils.shared.k8s import Object
from ...artifacts.catalog import Artifact, Artifacts
from ...base import files, yaml_text
from ...base.problems import Invalid, prefixed
from ...formats import addons, manifest, sources, values
from ...settings.addon_entries import OCI, Chart
from ...settings.table import Settings
from .. import helm, skopeo, sourcing, user_files
from ..downloads import Downloader, locked, proxy_variables


def _name(chart: Chart) -> str:
    """The chart's name in a bundle. Two repositories may have charts of one name."""
    source = chart.source if chart.is_remote else str(Path(chart.source))
    readable = re.sub(r"[^\w.-]+", "-", source.rpartition("/")[2])
    return f"{readable}-{files.fingerprint(sources.public(chart.repo), source)[:8]}"


def _version_in(archive: Path) -> str:
    try:
        with tarfile.open(archive) as tar:
            entry = next(entry for entry in tar if entry.name.split("/")[1:] == ["Chart.yaml"])
            return str(yaml_text.from_yaml((tar.extractfile(entry) or io.BytesIO()).read())[0]["version"])
    except (tarfile.TarError, EOFError, StopIteration, LookupError, TypeError):
        raise Invalid("has a chart that is no archive with a Chart.yaml. Give its directory, or its .tgz.") from None


def find(chart: Chart, artifacts: Artifacts, settings: Settings) -> Artifact:
    """A path that the controller has wins over the bundle's copy."""
    path = Path(chart.source).expanduser().absolute()
    cache = Downloader(settings).cache
    name = _name(chart)
    wanted = chart.version.lstrip("v")
    if artifacts.offline and (chart.is_remote or not path.exists()):
        for file in artifacts.files:
            if (file.kind, file.name) == ("chart", name) and wanted in ("", file.version.lstrip("v")):
                return sourcing.obtain(file, artifacts, settings)
        if chart.is_remote:
            text = f"needs the chart {chart.source} {chart.version}, and slipway_bundle lacks it. Build it again."
            raise Invalid(text)
    if chart.is_remote:
        path = cache / "charts" / f"{name}-{chart.version}.tgz"
        with locked(path):
            if not path.exists():
                _pull(chart, path, artifacts, settings)
    elif not path.exists():
        raise Invalid(f"has the chart {path}, which is not on the controller. For one in a repository, add `repo`.")
    elif path.is_dir():
        path = helm.pack(path, cache)
    version = _version_in(path)
    if wanted not in ("", version.lstrip("v")):
        raise Invalid(f"has the version {chart.version}, and its chart is {version}. Make them agree.")
    return Artifact("chart", name, "", str(path), disk.file_digest(str(path)), path.stat().st_size, version)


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
        source = [f"own/{chart.source}"] if chart.repo else list(_of_registry(chart.source, settings, folder))
        program.run("pull", *source, f"--version={chart.version}", f"--destination={folder}", failure=failure, env=env)
        next(folder.glob("*.tgz")).replace(target)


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
    host = reference.removeprefix(OCI).partition("/")[0]
    registry = settings.registries.get(host, sources.Registry())
    if registry.username:
        disk.write(f"{folder}/registry/config.json", skopeo.auth_file(host, registry), 0o600)
    yield reference
    if registry.plain_http:
        yield "--plain-http"
    if registry.skip_verify:
        yield "--insecure-skip-tls-verify"


def values_of(chart: Chart) -> dict[str, Any]:
    if isinstance(chart.values, dict):
        return chart.values
    with prefixed(f"has the values {chart.values}, a file that"):
        documents = yaml_text.from_yaml(user_files.read_text(Path(chart.values).expanduser()))
        return values.mapping(documents[0] if len(documents) == 1 else documents or {})


def render(name: str, chart: Chart, file: Artifact, artifacts: Artifacts, settings: Settings) -> list[Object]:
    """The chart's objects with its hooks, rendered with no cluster to look at."""
    arguments = [f"--namespace={chart.namespace}", f"--kube-version={artifacts.version}", "--values=-", "--skip-tests"]
    arguments += [f"--api-versions={version}" for version in chart.api_versions]
    failure = "cannot be rendered. Check its values, and name in `api_versions` any API that it asks the cluster for."
    with helm.opened(Downloader(settings).cache, lambda: sourcing.helm_for(artifacts, settings)) as program:
        stdin = helm.as_json(values_of(chart))
        return manifest.load(program.run("template", name, file.path, *arguments, stdin=stdin, failure=failure))


def images(name: str, chart: Chart, file: Artifact, artifacts: Artifacts, settings: Settings) -> list[str]:
    """The chart's images are cached, so that a run with nothing to change starts no helm."""
    key = files.fingerprint(name, file.sha256, chart.namespace, chart.api_versions, artifacts.version, values_of(chart))
    cached = Downloader(settings).cache / "charts" / f"{key}.json"
    with locked(cached):
        if not cached.exists():
            disk.write(str(cached), json.dumps(addons.images(render(name, chart, file, artifacts, settings))), 0o600)
        return list(json.loads(cached.read_text()))
