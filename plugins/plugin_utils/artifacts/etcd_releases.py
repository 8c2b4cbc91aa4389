"""What each minor of etcd asks of the one before it, of kubeadm, and of the user's flags."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ...module_utils.shared.version import Version
from ..base.problems import Finding, warning


@dataclass(frozen=True)
class Step:
    # The release that every member must run first, and the one that etcd's guide asks for besides.
    requires: Version
    advises: Version
    # A pattern for the flags with which this minor does not start.
    removed_flags: str


# By the minor that is reached, from etcd's upgrade guides.
STEPS = {
    6: Step(
        Version(3, 5, 20),
        Version(3, 5, 32),
        r"enable-v2|experimental-enable-v2v3|proxy(-(failure-wait|refresh-interval|(dial|write|read)-timeout))?",
    ),
    7: Step(Version(3, 6, 11), Version(3, 6, 11), r"experimental-.*"),
}
# kubeadm gives etcd --experimental-* flags before 1.34, and --feature-gates from 1.36 on. In between it chooses.
_FIRST_KUBEADM_FOR_3_7 = 34
_LAST_KUBEADM_FOR_3_5 = 35


def version_of(text: str) -> Version | None:
    """The version in an image's reference, a tag, or what a member reports."""
    return Version.find(text.rpartition(":")[2])


def can_read(reader: Version, writer: Version) -> bool:
    """etcd opens the data of its own minor version, and of the one before."""
    return reader.minor - writer.minor in (0, 1)


def pin_complaints(pin: str | None, kubernetes: Version) -> Iterable[str]:
    wanted = version_of(pin or "")
    if wanted and wanted.minor < 6 and kubernetes.minor > _LAST_KUBEADM_FOR_3_5:
        fitting = "3.6 or later"
    elif wanted and wanted.minor > 6 and kubernetes.minor < _FIRST_KUBEADM_FOR_3_7:
        fitting = "3.6 or earlier"
    else:
        return
    yield (
        f"slipway_etcd_version {pin} does not start with the flags that kubeadm {kubernetes} gives it. Unset it, or"
        f" choose {fitting}."
    )


def flag_complaints(flags: Iterable[str], image: str) -> Iterable[str]:
    wanted = version_of(image)
    for flag in flags:
        if wanted and any(re.fullmatch(STEPS[minor].removed_flags, flag) for minor in STEPS if minor <= wanted.minor):
            yield (
                f"A patch gives etcd the flag --{flag}, which etcd {wanted} no longer has. Remove it, or give the flag"
                " that etcd's upgrade guide names in its place."
            )


def check_step(members: Mapping[str, Version], wanted: Version, kubernetes: Version) -> Iterable[Finding]:
    """`members` has each master's etcd, and `kubernetes` is the release that runs with them."""
    step = STEPS.get(wanted.minor)
    # Members that have gone ahead cannot come back, so the others must be let follow.
    begun = any(old.minor == wanted.minor for old in members.values())
    for host, old in members.items():
        if wanted.minor < old.minor:
            text = f"etcd cannot go from {old} back to {wanted}. Give {old} or later in slipway_etcd_version."
            yield Finding(host, text)
        elif wanted.minor > old.minor + 1:
            yield Finding(
                host,
                f"etcd cannot go from {old} to {wanted} in one step. Upgrade with a 3.{old.minor + 1} in"
                " slipway_etcd_version first.",
            )
        elif step and old.minor < wanted.minor and old < step.advises and not begun:
            detour = (
                f"run upgrade.yml with Kubernetes {kubernetes} and slipway_etcd_version {step.advises} first, and then"
                " again with these settings."
            )
            if old < step.requires:
                yield Finding(host, f"etcd {old} must reach {step.requires} before 3.{wanted.minor}. So {detour}")
            else:
                yield warning(
                    host,
                    f"etcd advises {step.advises} before 3.{wanted.minor}, and this is {old}. If the cluster ever ran"
                    f" an older etcd, or a master was ever removed, {detour}",
                )
