"""The user's word, without which nothing is destroyed."""

from collections.abc import Iterable

from ...base.problems import Finding
from ...model.inventory import Spec


def check(spec: Spec) -> Iterable[Finding]:
    settings = spec.common
    if settings.confirm != settings.cluster_name and not {"confirm", "cluster_name"} & spec.invalid:
        given = f"is {settings.confirm}" if settings.confirm else "is not set"
        advice = f"To go on, add -e slipway_confirm={settings.cluster_name}."
        yield Finding(None, f"slipway_confirm {given}, and must be the cluster's name. {advice}")
