"""What an upgrade asks of a plan, beyond the release of its artifacts."""

from dataclasses import dataclass

from ...module_utils.shared.version import Version


@dataclass(frozen=True)
class UpgradeAim:
    # For a release that the control plane only passes through: the static pods that run it.
    passing: tuple[str, ...] = ()
    # The release that the masters are to have on trial. Without it and `ends_trial`, each keeps the one that it has.
    trial: Version | None = None
    ends_trial: bool = False
    # Some workers go back to the artifacts' release, and the rest of the cluster stays as it is.
    takes_workers_back: bool = False
