"""What a playbook leaves on a host for the services and timers that run without it."""

from collections.abc import Sequence
from typing import TypedDict

from .calls import Timed


class FirewallJob(TypedDict):
    # Empty on a host that only runs etcd, which has no way to the API.
    node: str
    ips: Sequence[str]
    # As `network.firewall` spells an opening.
    ports: Sequence[str]
    # The CIDRs to which the host forwards only for the cluster, and those that count as the cluster beside its hosts.
    forwarded: Sequence[str]
    sources: Sequence[str]


class Signing(TypedDict):
    key_algorithm: str
    # In seconds.
    lifetime: int
    ca_lifetime: int


class RenewalJob(Timed):
    signing: Signing
    # Whether the kubelets' serving certificates are Slipway's.
    of_kubelets: bool


class BackupJob(Timed):
    keep: int
    recipients: Sequence[str]
    command: Sequence[str]
