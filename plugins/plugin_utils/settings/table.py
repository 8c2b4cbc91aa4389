"""The one table of settings. Validation, the modules' options and the reference page all come from it."""

from dataclasses import dataclass, fields, replace

from .topics import cluster, components, downloads, karmada, security, upkeep
from .topics.entry import Entry

PREFIX = "slipway_"
# No setting: a job runner passes it from one playbook to the next.
RESULT_VARIABLE = f"{PREFIX}result"


@dataclass(frozen=True)
class Settings(
    cluster.Cluster,
    cluster.Addresses,
    cluster.PodNetwork,
    cluster.Endpoint,
    cluster.Etcd,
    security.Certificates,
    security.Hardening,
    components.Addons,
    components.Kubeadm,
    downloads.Downloads,
    downloads.Images,
    components.Nodes,
    upkeep.Upgrades,
    upkeep.Backups,
    upkeep.Rotation,
    upkeep.Users,
    upkeep.Reports,
    karmada.Karmada,
    upkeep.Removals,
    upkeep.Run,
):
    pass


def entries_of(topic: type) -> dict[str, Entry]:
    return {item.name: item.metadata["entry"] for item in fields(topic)}


TOPICS = Settings.__bases__
TABLE = {name: entry for topic in TOPICS for name, entry in entries_of(topic).items()}
SECRETS = tuple(name for name, entry in TABLE.items() if entry.secret)


def name_of(variable: str) -> str:
    """The setting that a variable gives. Empty if it gives none."""
    name = variable.removeprefix(PREFIX)
    return name if variable.startswith(PREFIX) and name in TABLE else ""


def with_secrets_of(settings: Settings, source: Settings) -> Settings:
    return replace(settings, **{name: getattr(source, name) for name in SECRETS})
