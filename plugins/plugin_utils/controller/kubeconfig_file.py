"""The admin kubeconfig that `slipway_kubeconfig_file` asks for on the controller."""

from collections.abc import Iterable
from pathlib import Path

from ...module_utils.host import credentials, disk
from ..base.problems import Finding


def path_of(setting: str) -> Path:
    return Path(setting).expanduser().resolve()


def check(setting: str | None, ca: str, name: str = "slipway_kubeconfig_file") -> Iterable[Finding]:
    """It may be the user's ~/.kube/config, with other clusters in it."""
    if setting and path_of(setting).exists():
        text = disk.read(str(path_of(setting)))
        same_cluster = (
            text is not None
            and text.count(" server:") == 1
            and ca
            and credentials.parse_kubeconfig(text)["ca"].split() == ca.split()
        )
        if text != "" and not same_cluster:
            problem = "exists, and is not a kubeconfig of this cluster alone. Delete it, or choose another path."
            yield Finding(None, f"{name} {setting} {problem}")
