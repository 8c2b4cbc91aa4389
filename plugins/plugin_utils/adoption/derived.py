"""Settings as they are gathered: for the cluster, for each host, and what cannot be said in them."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.shared.k8s import Object
from ..base.problems import Finding, warning
from ..formats import patches


@dataclass
class Derived:
    # By their names without the prefix, as a user would type them.
    common: dict[str, Any] = field(default_factory=dict)
    own: dict[str, dict[str, Any]] = field(default_factory=dict)
    # What cannot be expressed, or stays the user's.
    notes: list[Finding] = field(default_factory=list)

    def note(self, host: str | None, text: str) -> None:
        self.notes.append(warning(host, text))

    def set(self, host: str | None, name: str, value: Any) -> None:
        if value or value is False:
            (self.own.setdefault(host, {}) if host else self.common)[name] = value

    def patch(self, host: str | None, kind: str, path: str, value: Any) -> None:
        """Add to the kubeadm patch of this kind, at a path with dots."""
        if not value:
            return
        listed = (
            self.own.setdefault(host, {}).setdefault("node_kubeadm_patches", [])
            if host
            else self.common.setdefault("kubeadm_patches", [])
        )
        if not any(entry["kind"] == kind for entry in listed):
            listed.append({"kind": kind})
        place = next(entry for entry in listed if entry["kind"] == kind)
        *above, last = path.split(".")
        for key in above:
            place = place.setdefault(key, {})
        place.update({last: value} if last else value)


def shared_and_own(
    by_host: Mapping[str, Object], ips: Mapping[str, Sequence[str]], shared: Object | None = None
) -> tuple[Object, dict[str, Object]]:
    """What most hosts have, which new ones get too, and a merge patch of that for each host."""

    def is_own(host: str, key: str, text: str) -> bool:
        return key == "providerID" or any(re.search(rf"(?<![\w.]){re.escape(ip)}(?![\w.])", text) for ip in ips[host])

    if shared is None:
        spelt = ((host, key, json.dumps(value)) for host, body in by_host.items() for key, value in body.items())
        counts = Counter((key, text) for host, key, text in spelt if not is_own(host, key, text))
        shared = {key: json.loads(text) for (key, text), count in counts.items() if 2 * count > len(by_host)}
    return shared, {host: patches.difference(shared, body) for host, body in by_host.items()}


def as_arguments(flags: Mapping[str, Sequence[str | None] | None]) -> Any:
    """The flags as a mapping, or as a list if one is repeated."""
    if all(given is None or len(given) == 1 for given in flags.values()):
        return {name: given and given[0] for name, given in flags.items()}
    return [{"name": name, "value": value} for name, given in flags.items() for value in given or [None]]
