"""The types of the settings for a node's folders, its reserved resources and its containerd."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from ...module_utils.shared import layout
from ..base.problems import Invalid, did_you_mean
from ..formats import kubeadm_fields, values

IMAGES_PLUGIN = "io.containerd.cri.v1.images"
RUNTIME_PLUGIN = "io.containerd.cri.v1.runtime"
_SERVER_PLUGIN = "io.containerd.grpc.v1.cri"
_SYSTEM_FOLDERS = ("bin", "boot", "dev", "etc", "lib", "lib64", "proc", "run", "sbin", "sys", "tmp", "usr")
_UNITS = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "T": 10**12, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}
_SECTIONS = "grpc ttrpc debug metrics disabled_plugins required_plugins plugins oom_score cgroup proxy_plugins"
_SECTIONS += " timeouts stream_processors temp"
# By their path in containerd's configuration, with the setting that gives each.
_RESERVED: dict[tuple[str, ...], str] = {
    ("root",): "slipway_containerd_dir",
    ("plugins", IMAGES_PLUGIN, "registry"): "slipway_registries",
    ("plugins", IMAGES_PLUGIN, "pinned_images", "sandbox"): "slipway_image_repository",
    ("plugins", RUNTIME_PLUGIN, "restrict_oom_score_adj"): "slipway_containerd_restrict_oom_score_adj",
    ("plugins", RUNTIME_PLUGIN, "containerd", "runtimes", "runc", "options", "SystemdCgroup"): "",
    ("plugins", "io.containerd.server.v1.grpc", "address"): "",
    **{("plugins", RUNTIME_PLUGIN, "cni", key): "" for key in ("bin_dir", "bin_dirs", "conf_dir")},
    **dict.fromkeys((("version",), ("state",), ("imports",), ("grpc", "address")), ""),
}
_OF_HANDLER = (
    *("runtime_type", "runtime_path", "options", "pod_annotations", "container_annotations", "snapshotter"),
    *("privileged_without_host_devices", "base_runtime_spec", "sandboxer", "cgroup_writable"),
)


def folder(value: Any) -> str:
    path = posixpath.normpath(values.text(value))
    if not re.fullmatch(r"(/[-\w.@+]+)+", path, re.ASCII):
        raise Invalid("is not a whole path of letters, digits, dots and hyphens. Give one such as /data/kubernetes.")
    return path


def data_folder(usual: str) -> values.Kind:
    def parse(value: Any) -> str:
        path = folder(value)
        taken = (*layout.DATA_DIRS.values(), layout.STATE_DIR, layout.ROOTS_DIR)
        if path != usual and (path.split("/")[1] in _SYSTEM_FOLDERS or any(overlap(path, own) for own in taken)):
            raise Invalid("is in, or holds, a directory of the system or the node. Give one that serves only this.")
        return path

    return values.Kind("path", parse)


def overlap(one: str, other: str) -> bool:
    return posixpath.commonpath([one, other]) in (one, other)


def size_in_bytes(quantity: str) -> float:
    number = quantity.rstrip("kKMGTi")
    return float(number) * _UNITS[quantity[len(number) :]]


def cores(quantity: str) -> float:
    return float(quantity.removesuffix("m")) / (1000 if quantity.endswith("m") else 1)


def _reserved(value: Any) -> dict[str, str] | str:
    if isinstance(value, str) and value.strip().lower() == "auto":
        return "auto"
    number = r"[0-9]+(\.[0-9]+)?"
    size = (f"{number}(k|M|G|T|Ki|Mi|Gi|Ti)", "1Gi")
    forms = {"cpu": (f"{number}m?", "500m"), "memory": size, "ephemeral-storage": size, "pid": ("[0-9]+", "1000")}
    if not (isinstance(value, (dict, list)) or re.search("[=:]", str(value))):
        raise Invalid("must be auto, or amounts such as {cpu: 500m, memory: 1Gi}.")
    amounts = {name: str(amount).strip() for name, amount in values.pairs(value).items()}
    for name, amount in amounts.items():
        if name not in forms:
            raise Invalid(f"names {name}.{did_you_mean(name, forms)} Choose from: {', '.join(forms)}.")
        if not re.fullmatch(forms[name][0], amount):
            raise Invalid(f"has {amount} for {name}. Write an amount such as {forms[name][1]}.")
    return amounts


def _leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, dict) and value:
        for key, entry in value.items():
            yield from _leaves(entry, (*path, str(key)))
    else:
        yield path, value


def _containerd_config(value: Any) -> dict[str, Any]:
    if isinstance(value, str) and re.search(r"(?m)^\s*(\[[^\]]+\]\s*$|[\w.]+\s*=)", value):
        raise Invalid(f"is TOML. Give the same as a mapping, or put the file at {layout.CONTAINERD_DROP_INS} yourself.")
    config = values.mapping(value)
    for path, leaf in _leaves(config) if config else ():
        for reserved, setting in _RESERVED.items():
            if leaf != {} and path[: len(reserved)] == reserved[: len(path)]:
                raise kubeadm_fields.refusal(".".join(reserved), setting)
        if path[0] not in _SECTIONS.split():
            hint = did_you_mean(path[0], _SECTIONS.split())
            raise Invalid(f"has the section {path[0]}, which containerd would ignore.{hint} Correct it.")
        if path[0] == "plugins" and len(path) > 1 and not path[1].startswith("io.containerd."):
            raise Invalid(f"names the plugin {path[1]}. Give its whole name as one key, such as {RUNTIME_PLUGIN}.")
        if path[:2] == ("plugins", _SERVER_PLUGIN) and not re.search("stream|tcp_service", "".join(path[2:3])):
            raise Invalid(
                f"has {'.'.join(path[1:3])}, as containerd 1 named it, and 2 would ignore that. Move it to"
                f" {RUNTIME_PLUGIN} or {IMAGES_PLUGIN}."
            )
    return config


def _runtime_classes(value: Any) -> dict[str, dict[str, Any]]:
    """A list of entries, or a mapping by name."""
    entries = values.documents(value)
    if len(entries) == 1 and isinstance(entries[0], dict) and "name" not in entries[0]:
        entries = [{**values.mapping(entry or {}), "name": name} for name, entry in entries[0].items()]
    classes: dict[str, dict[str, Any]] = {}
    for given in entries:
        entry = values.record(given, ("name",), (*_OF_HANDLER, "overhead"))
        name = values.text(entry.pop("name"))
        if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name):
            raise Invalid(f"has the name {name}. Give one of small letters, digits and hyphens.")
        if name in (*classes, "runc"):
            raise Invalid(f"has {name}, which is taken. Rename it; slipway_containerd_config changes runc.")
        classes[name] = entry | {key: values.mapping(entry[key]) for key in ("options", "overhead") if key in entry}
    return classes


def _sysctls(value: Any) -> dict[str, str]:
    """Names get slashes, as in /proc/sys. If the first separator is a dot, a slash means a dot, as for sysctl."""
    if isinstance(value, str) and re.search(r"\s=|=\s", value):
        raise Invalid("is the text of a sysctl.conf. Give the same as a mapping, such as {vm.swappiness: 10}.")
    parsed: dict[str, str] = {}
    for name, given in values.pairs(value).items():
        key = name.strip()
        if re.match(r"\w+\.", key):
            key = key.translate(str.maketrans("./", "/."))
        if not re.fullmatch(r"[a-z]+(/[-\w:@][-\w.:@]*)+", key, re.ASCII):
            raise Invalid(f"has {name}, which is not the name of a sysctl. Give one such as vm.max_map_count.")
        text = " ".join((str(int(given)) if isinstance(given, bool) else values.flag_value(given)).split())
        if not (text and text.isascii() and text.isprintable()):
            raise Invalid(f"has no value for {name} that the kernel could take. Give a number, or plain text.")
        if parsed.setdefault(key, text) != text:
            raise Invalid(f"gives {name} two values. Keep one.")
    return parsed


_WHEN = values.one_of("auto", "always", "never")
REBOOT = values.Kind(
    _WHEN.name, lambda value: _WHEN.parse({"true": "always", "false": "never"}.get(str(value).lower(), value))
)
RESERVED = values.Kind("`auto`, or mapping", _reserved, "raw")
CONTAINERD_CONFIG = values.Kind("mapping", _containerd_config, "raw")
RUNTIME_CLASSES = values.Kind("list", _runtime_classes, "raw")
SYSCTLS = values.Kind("mapping", _sysctls, "raw")
