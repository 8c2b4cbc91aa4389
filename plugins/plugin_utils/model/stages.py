"""The stages of a plan. Each is the hosts of one play, which asks for them through the lookup `hosts`."""

from __future__ import annotations

from enum import Enum

from ..base.problems import Refusal, did_you_mean


class Stage(str, Enum):
    """The values are public, and never change."""

    # From the inventory alone.
    CLUSTER = "cluster"
    MASTERS = "masters"
    MASTERS_OUTSIDE_LIMIT = "outside"
    LOCKING = "locking"
    # Where the inventory is read, and where the plan is checked.
    READING = "reading"
    PROBING = "probing"
    # One host each: the master that acts for the cluster, one with all CA keys, and the host of the last plays.
    LEADER = "leader"
    CA_HOLDER = "keeper"
    FINAL_HOST = "closer"
    BACKUP_SOURCE = "backup_source"
    KARMADA = "karmada"

    LOAD_BALANCERS = "load_balancers"
    PREPARING = "preparing"
    # The host from which the firewalls of the others are told of a new master or member of etcd.
    ADMITTING = "admitting"
    FIREWALLS_BEHIND = "firewalls_behind"
    FIRST_MASTER = "founder"
    ETCD_HOSTS = "etcd_hosts"
    # These come before any node joins, where the endpoint, the encryption or the kubelets' certificates change.
    BALANCING = "balancing"
    EARLY_KUBELETS = "early_kubelets"
    EARLY_MASTERS = "early_masters"
    ENCRYPTING = "encrypting"
    SETTLING = "settling"
    # Those that must show something before a turn that relies on it.
    PROVING_API_IS_UPGRADED = "proving_api_is_upgraded"
    PROVING_KEY_IS_READ = "proving_key_is_read"
    PROVING_KEY_IS_UNUSED = "proving_key_is_unused"
    PROVING_ENDPOINT_IS_LEFT = "proving_endpoint_is_left"
    # Where joining masters could not start from what the cluster has stored.
    EARLY_STORING = "early_storer"
    EARLY_WORKERS = "early_workers"
    EXPIRED_MASTERS = "expired_masters"
    UNHEALTHY_MASTERS = "ailing_masters"
    JOINING_MASTERS = "joining_masters"
    CHANGING_MASTERS = "changing_masters"
    STORING = "storer"
    BALANCERS_OUTSIDE_LIMIT = "bystanders"
    JOINING_WORKERS = "joining_workers"
    CHANGING_WORKERS = "changing_workers"
    FINISHING = "finishing"
    BACKING_UP = "backing_up"
    FETCHING = "fetching"
    CONTROL_PLANES = "control_planes"
    UPGRADING_MASTERS = "upgrading_masters"
    UPGRADING_WORKERS = "upgrading_workers"
    WORKERS = "workers"
    KEY_HOLDERS = "key_holders"
    ROTATING = "rotating"
    # Those that must show a stage of a rotation before the next begins.
    SHOWING = "showing"
    MERGING_KEYS = "merging_keys"
    ADOPTING = "adopting"
    DEFRAGMENTING = "defragmenting"
    DRAINING = "draining"
    STAYING = "staying"
    LEAVING = "leaving"
    LEAVING_MASTERS = "leaving_masters"
    # Not hosts, but read like them, where no inventory variable is in sight: a `serial`, and files of the user's tasks.
    BATCH = "batch"
    BEFORE_NODE = "upgrade_before_node"
    AFTER_NODE = "upgrade_after_node"
    MAINTAIN_TASKS = "maintain_tasks"

    @classmethod
    def _missing_(cls, value: object) -> Stage:
        names = [stage.value for stage in cls]
        raise Refusal(f"{value} is not a stage.{did_you_mean(str(value), names)} The stages are {', '.join(names)}.")


Stages = dict[Stage, list[str]]


class Step(str, Enum):
    """What a task is there for. A play that has no use for one leaves out the tasks with its tag."""

    # Before the plan.
    GROUPING = "grouping"
    LOCKING = "locking"
    OUTSIDE = "outside"

    PROBE = "probe"
    GATE = "gate"
    BINARIES = "binaries"
    SERVICES = "services"
    MEMBER = "member"
    COMPONENTS = "components"
    REGISTRY = "registry"
    STORED = "stored"
    BYSTANDERS = "bystanders"
    BEFORE_NODE = "before_node"
    AFTER_NODE = "after_node"
    TASKS = "tasks"
    UPDATE = "update"
    REBOOT = "reboot"
    TRAFFIC = "traffic"
    ADDONS = "addons"
    KUBECONFIG = "kubeconfig"

    @property
    def tag(self) -> str:
        return f"slipway_if_{self.value}"


# The hosts that need each. One that is absent may be needed by any.
Steps = dict[Step, list[str]]
