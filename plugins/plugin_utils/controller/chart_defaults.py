"""Taking a chart's defaults out of it, so that its templates see the same values under every helm.

Releases of helm disagree about nulls when they lay values over a chart's defaults: 4.2 drops the chart's own, and 4.0
some of the user's, so `hasKey` answers differently. They all merge two files of values alike. The result is helm 3's.
"""

import tarfile
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

import yaml


def split(chart: str, values: Mapping[str, Any], folder: str) -> tuple[list[str], Mapping[str, Any]]:
    """helm's arguments for the chart and its defaults, and the values that go over them.

    A chart that cannot be read is left for helm to complain of.
    """
    copy = f"{folder}/chart.tgz"
    path = f"{folder}/defaults.yaml"
    defaults = None
    try:
        with tarfile.open(chart) as source, tarfile.open(copy, "w:gz", compresslevel=1) as target:
            for entry in filter(tarfile.TarInfo.isfile, source):
                content = source.extractfile(entry)
                if content and PurePosixPath(entry.name).parts[1:] == ("values.yaml",):
                    # As nodes, since helm's YAML and Python's read some scalars differently.
                    defaults = yaml.compose(content, yaml.CSafeLoader)
                else:
                    target.addfile(entry, content)
    except (tarfile.TarError, EOFError, yaml.YAMLError):
        return [chart], values
    if not isinstance(defaults, yaml.MappingNode):
        return [chart], values
    defaults, values = _without_deleted(defaults, values)
    with open(path, "wb") as output:
        yaml.serialize(defaults, output, encoding="utf-8")
    return [copy, f"--values={path}"], values


def _without_deleted(defaults: yaml.MappingNode, given: Mapping[str, Any]) -> tuple[yaml.MappingNode, dict[str, Any]]:
    """A given null deletes the default of its key, and goes with it."""
    kept = []
    values = dict(given)
    for key, default in defaults.value:
        if key.value in given and given[key.value] is None:
            values.pop(key.value, None)
        elif isinstance(default, yaml.MappingNode) and isinstance(given.get(key.value), dict):
            below, values[key.value] = _without_deleted(default, given[key.value])
            kept.append((key, below))
        else:
            kept.append((key, default))
    return yaml.MappingNode(defaults.tag, kept), values
