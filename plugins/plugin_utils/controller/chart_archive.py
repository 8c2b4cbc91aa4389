"""A chart's archive: making one of a folder, and reading what is in one."""

import gzip
import hashlib
import io
import json
import os
import tarfile
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path

from ...module_utils.host import disk
from ..artifacts.catalog import Artifact
from ..base import yaml_text
from ..base.files import fingerprint
from ..base.problems import Invalid
from . import downloads, helm

_NO_CHART = "has a chart that is no archive with a Chart.yaml. Give its directory, or its .tgz."


def files(archive: Path | str, pattern: str = "*") -> dict[str, bytes]:
    """By their paths below the chart's own folder."""
    try:
        with tarfile.open(archive) as tar:
            paths = ((entry.name.partition("/")[2], entry) for entry in tar)
            wanted = ((path, tar.extractfile(entry)) for path, entry in paths if fnmatchcase(path, pattern))
            return {path: content.read() for path, content in wanted if content}
    except (tarfile.TarError, EOFError):
        raise Invalid(_NO_CHART) from None


def _identity(chart_yaml: bytes) -> tuple[str, str]:
    match yaml_text.as_helm_accepts(chart_yaml):
        case [{"name": name, "version": version}]:
            return str(name), str(version)
    raise Invalid(_NO_CHART)


def identity(chart: Path) -> tuple[str, str]:
    """The name and the version, of an archive or a folder."""
    if chart.is_dir():
        return _identity((chart / "Chart.yaml").read_bytes())
    return _identity(files(chart, "Chart.yaml").get("Chart.yaml", b""))


def pack(folder: Path, cache: Path, obtain_helm: Callable[[], Artifact]) -> Path:
    """The files that `helm package` takes, in an archive whose bytes depend on nothing else, as helm's own do."""
    if not (folder / "Chart.yaml").is_file():
        raise Invalid("is a directory with no Chart.yaml. Give the chart's own directory, or its .tgz.")
    packed = io.BytesIO()
    with gzip.GzipFile("", "wb", 1, packed, mtime=0) as stream, tarfile.open(fileobj=stream, mode="w") as tar:
        for name in _chosen(folder, cache, obtain_helm):
            content = (folder / name).read_bytes()
            entry = tarfile.TarInfo(f"chart/{name}")
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    target = cache / "charts" / f"{hashlib.sha256(packed.getvalue()).hexdigest()}.tgz"
    with downloads.locked(target):
        disk.write_stream(str(target), io.BytesIO(packed.getvalue()), 0o600)
    return target


def _chosen(folder: Path, cache: Path, obtain_helm: Callable[[], Artifact]) -> list[str]:
    """The answer is cached, so that a run with nothing to change starts no helm."""
    # A subchart is often a link to its own folder.
    found = (Path(top, name) for top, _, names in os.walk(folder, followlinks=True) for name in names)
    paths = [path.relative_to(folder) for path in sorted(filter(Path.is_file, found))]
    paths = [path for path in paths if ".git" not in path.parts]
    for path in (path for path in paths if path.parts[0] in ("values.yaml", "templates")):
        if (disk.read(str(folder / path)) or "").startswith("$ANSIBLE_VAULT;"):
            raise Invalid(f"has a chart whose {path} is encrypted with Ansible Vault. Only a file in `values` may be.")
    # Of two subcharts with one name, helm keeps one.
    subcharts = [disk.read(str(folder / path)) for path in paths if path.match("charts/*/Chart.yaml")]
    key = fingerprint(list(map(str, paths)), disk.read(str(folder / ".helmignore")), subcharts)
    cached = cache / "charts" / f"{key}.json"
    with downloads.locked(cached):
        if not cached.exists():
            with helm.opened(cache, obtain_helm) as program:
                program.run("package", str(folder), f"--destination={program.scratch}", failure="cannot be packed.")
                package = files(next(Path(program.scratch).glob("*.tgz")))
            chosen = [str(path) for path in paths if _is_in(package, folder, path.parts)]
            disk.write(str(cached), json.dumps(chosen), 0o600)
        return list(json.loads(cached.read_text()))


def _is_in(package: dict[str, bytes], folder: Path, parts: tuple[str, ...], prefix: str = "") -> bool:
    """helm files a subchart under that chart's name, and unpacks one that is an archive."""
    if prefix + "/".join(parts) in package:
        return True
    if parts[0] != "charts" or len(parts) == 1:
        return False
    subchart = folder / "charts" / parts[1]
    if subchart.suffix != ".tgz" and not (subchart / "Chart.yaml").is_file():
        # helm passes over a placeholder such as .gitkeep.
        return parts[1].startswith((".", "_")) and len(parts) == 2
    name, version = identity(subchart)
    below = f"{prefix}charts/{name}/"
    if f"{below}Chart.yaml" not in package or _identity(package[f"{below}Chart.yaml"]) != (name, version):
        return False
    return len(parts) == 2 or _is_in(package, subchart, parts[2:], below)
