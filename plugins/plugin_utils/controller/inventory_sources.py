"""Whether Ansible read all of the inventory. It only warns where it did not, and goes on with the rest."""

import codecs
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from ..base import yaml_text
from ..base.problems import Finding, Invalid, did_you_mean, warning
from ..settings import table

_DEFAULT = "/etc/ansible/hosts"
_YAML = (".yml", ".yaml", ".json")
# People keep manifests, kubeconfigs and keys beside their hosts, and Ansible fails to parse those too.
_HOLDS_NO_HOSTS = re.compile(rb'^\W*apiVersion"?:|^-----BEGIN |^ssh-\w+ |\0\0', re.MULTILINE)
_SCALE = 32


def _files(path: Path, ignored: re.Pattern[bytes]) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for entry in sorted(entry for entry in path.iterdir() if not ignored.search(bytes(Path(entry.name)))):
        yield from _files(entry, ignored)


def _content(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return file.read(yaml_text.MAX_TEXT * _SCALE)
    return b""


def unread(sources: Iterable[str], parsed: Collection[str], ignored: re.Pattern[bytes]) -> Iterator[Finding]:
    """`parsed` has the sources and files that one of Ansible's plugins took, and `ignored` the names that it skips."""
    taken = {Path(source).expanduser().absolute() for source in parsed if "," not in source}
    for source in (
        source for source in sources if source and source not in (_DEFAULT, *(s for s in parsed if "," in s))
    ):
        top = Path(source).expanduser().absolute()
        for path in _files(top, ignored):
            content = _content(path)
            if path in taken or path == top or not _HOLDS_NO_HOSTS.search(content):
                for cause in _causes(path, content, is_parsed=path in taken):
                    yield Finding(None, f"The inventory {path} {cause} No run goes ahead on a part of an inventory.")


def _causes(path: Path, content: bytes, *, is_parsed: bool) -> Iterator[str]:
    has_section_first = re.match(codecs.BOM_UTF8 + rb"\s*\[", content) and path.suffix not in _YAML
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        yield "starts with the byte-order mark (BOM) of UTF-16. Save it as UTF-8, without one."
    elif has_section_first or (content.startswith(codecs.BOM_UTF8) and not is_parsed):
        yield "starts with a byte-order mark (BOM), which Ansible takes for a part of the first line. Save it without."
    elif not is_parsed:
        there = "could not be parsed, as Ansible's warnings above say. Correct it, or move it away."
        yield there if path.exists() else "does not exist. Correct its path."
    elif path.suffix in _YAML:
        with suppress(Invalid, yaml.YAMLError):
            for keys, line in yaml_text.repeated_keys(content, _SCALE):
                if keys[-1] in ("hosts", "children", "vars") or keys[-2:-1] in ([], ["children"]) or _is_ours(keys):
                    yield f"has {keys[-1]} a second time at line {line}, and Ansible drops the first. Merge the two."
            yield from _misplaced(yaml_text.compose(content))


def _entries(node: Any) -> dict[str, Any]:
    return {str(key.value): value for key, value in node.value} if isinstance(node, yaml.MappingNode) else {}


def _misplaced(groups: Any) -> Iterator[str]:
    """Keys that Ansible skips in a group. The file of an inventory plugin, or a manifest, is passed over."""
    entries = _entries(groups)
    for name, group in () if entries.keys() & {"plugin", "apiVersion"} else entries.items():
        for key in (key for key in _entries(group) if key not in ("hosts", "children", "vars", "<<")):
            yield (
                f"has {key} directly in the group {name}, where Ansible skips it. Put it below hosts, children or vars."
            )
        yield from _misplaced(_entries(group).get("children"))


def _is_ours(keys: list[str]) -> bool:
    return any(key.startswith(table.PREFIX) for key in keys)


def unread_settings(
    sources: Iterable[str],
    groups: Mapping[str, Collection[str]],
    empty_with_settings: Iterable[str],
    own: Collection[str],
) -> Iterator[Finding]:
    """Settings in group_vars and host_vars that reach no host. `own` has the cluster's groups."""
    homeless = {f"The group {name}": name for name in empty_with_settings}
    paths = [Path(source).expanduser() for source in sources if source and "," not in source]
    known = {"group_vars": {name for name, hosts in groups.items() if hosts}, "host_vars": set(groups.get("all", ()))}
    for folder in dict.fromkeys(path if path.is_dir() else path.parent for path in paths):
        for kind, names in known.items():
            for entry in sorted((folder / kind).glob("[!.]*")):
                name = entry.stem if entry.suffix in _YAML else entry.name
                files = [file for file in (entry, *sorted(entry.rglob("[!.]*"))) if file.is_file()]
                ours = {
                    file: content for file in files if re.search(rb"(?m)^\W{0,4}slipway_", content := _content(file))
                }
                if name in names or name == "localhost":
                    yield from (finding for file, content in ours.items() for finding in _repeated(file, content))
                elif ours and not entry.name.endswith(("~", ".bak", ".orig", ".example", ".sample")):
                    homeless[str(entry)] = name
    for place, name in homeless.items():
        # Inventories may share a folder, so only a name that is nearly the cluster's is surely a mistake.
        hint = did_you_mean(name, own, cutoff=0.85) if not re.search("[0-9]", name.replace("k8s", "")) else ""
        text = f"{place} has settings of Slipway's, and no host of the inventory gets them.{hint}"
        yield Finding(None, f"{text} Rename it, or remove it.") if hint else warning(None, text)


def _repeated(path: Path, content: bytes) -> Iterator[Finding]:
    with suppress(Invalid, yaml.YAMLError):
        for keys, line in yaml_text.repeated_keys(content, _SCALE):
            if _is_ours(keys[:1]):
                text = (
                    f"has the key {keys[-1]} a second time at line {line}, and Ansible drops the first. Merge the two."
                )
                yield Finding(None, f"{keys[0]} in {path} {text}", setting=table.name_of(keys[0]))
