"""The types of the settings for a node's folders, its reserved resources and its sysctls."""

import posixpath
import re
from typing import Any

from ...module_utils.shared import layout
from ..base.problems import Invalid, did_you_mean
from ..formats import values

_SYSTEM_FOLDERS = ("bin", "boot", "dev", "etc", "lib", "lib64", "proc", "run", "sbin", "sys", "tmp", "usr")
_UNITS = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "T": 10**12, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}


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
SYSCTLS = values.Kind("mapping", _sysctls, "raw")
