"""The kubeconfigs that Slipway writes on the controller. What a user has added to one stays."""

import base64
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...module_utils.host import disk
from ...module_utils.shared.convergence import certificate_digests
from ..base.files import File
from ..base.problems import Finding, Invalid, some
from ..base.yaml_text import to_yaml
from ..formats import patches, values

_LISTS = ("clusters", "users", "contexts")
Config = dict[str, Any]


def path_of(setting: str) -> Path:
    return Path(setting).expanduser().resolve()


def _parse(text: str) -> Config:
    """With each list as a mapping by name."""
    config = values.mapping(text)
    try:
        return config | {name: {entry["name"]: entry for entry in config.get(name) or ()} for name in _LISTS}
    except (KeyError, TypeError):
        raise Invalid("is not a kubeconfig.") from None


def _of_cluster(path: Path, ca: str, former: Iterable[str] = ()) -> Config | None:
    """None for any file but a kubeconfig of this cluster alone. `former` has the digests of its earlier CAs."""
    with suppress(Invalid, KeyError, TypeError, ValueError):
        config = _parse(disk.read(str(path)) or "")
        cas = [
            base64.b64decode(entry["cluster"]["certificate-authority-data"]) for entry in config["clusters"].values()
        ]
        known = {*certificate_digests(ca), *former}
        return config if cas and all(known & certificate_digests(each.decode()) for each in cas) else None
    return None


def check(
    setting: str | None, ca: str, name: str = "slipway_kubeconfig_file", user: str = "", former: Iterable[str] = ()
) -> Iterable[Finding]:
    """It may be the user's ~/.kube/config, with other clusters in it. A `user`'s file is handed out."""
    if not (setting and path_of(setting).exists()) or disk.read(str(path_of(setting))) == "":
        return
    config, advice = _of_cluster(path_of(setting), ca, former), "Choose another path, or move it away."
    if config is None:
        yield Finding(None, f"{name} {setting} exists, and is not a kubeconfig of this cluster alone. {advice}")
    elif user and (others := [str(other) for other in config["users"] if other != user]):
        yield Finding(None, f"{name} {setting} also logs in {some(others)}, which {user} is not to get. {advice}")


def updated(setting: str, content: str) -> File | None:
    """The file with Slipway's entries from `content`, or None if it has them."""
    path = path_of(setting)
    text, ours = disk.read(str(path)), _parse(content)
    held = _parse(text) if text else ours
    merged = patches.merge(held, {name: ours[name] for name in _LISTS})
    if merged != held:
        text = content if merged == ours else to_yaml(merged | {name: list(merged[name].values()) for name in _LISTS})
    file = File(str(path), text or content, 0o600)
    return file if disk.differs(file.spec) else None


def is_only_slipways(path: Path, ca: str) -> bool:
    config = _of_cluster(path, ca)
    return config is not None and all(len(config[name]) == 1 for name in _LISTS)
