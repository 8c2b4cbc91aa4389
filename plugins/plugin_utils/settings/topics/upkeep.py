"""The settings of the playbooks that look after a cluster, and of any run."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from ....module_utils.shared.operations import rotation
from ...formats import backups, values
from .. import node_kinds
from .entry import setting


@dataclass(frozen=True)
class Upgrades:
    """Upgrades"""

    upgrade_before_node: str | None = setting(
        values.PATH, None, "For `upgrade`: a file of your tasks, run before a node is drained."
    )
    upgrade_after_node: str | None = setting(values.PATH, None, "The same, run before it takes pods again.")
    upgrade_drain: bool = setting(values.BOOLEAN, True, "Drain each node while it is upgraded.")
    upgrade_backup: bool = setting(values.BOOLEAN, True, "Take a backup before an upgrade.")
    upgrade_despite_removed_apis: bool = setting(
        values.BOOLEAN, False, "Upgrade although clients have used APIs that the new version lacks."
    )
    maintain_tasks: str | None = setting(
        values.PATH,
        None,
        "For [`maintain`](../operate/maintain.md): a file of your tasks, run on each host while it is drained.",
        otherwise="the distribution's updates",
    )
    maintain_reboot: str = setting(
        node_kinds.REBOOT, "auto", "Whether it then reboots the host. `auto` does when the distribution asks for it."
    )


@dataclass(frozen=True)
class Backups:
    """Backups and timers"""

    backup_file: str | None = setting(
        values.PATH,
        None,
        "The backup on the controller, or a folder for a new one. For `restore` also `latest`, or `MASTER:PATH`.",
        otherwise="for `backup`, a new file in `~/slipway-backups`; other playbooks' stay on the masters",
    )
    backup_passphrase: str | None = setting(
        values.PASSPHRASE, None, "Encrypts and opens that backup. Keep it in a vault.", secret=True
    )
    backup_recipients: tuple[str, ...] | None = setting(
        backups.RECIPIENTS,
        None,
        "Public keys of `age` or SSH. The timers encrypt to them, and so do playbooks that have no passphrase. `none`"
        " lets the timers' backups leave the host unencrypted.",
        secret=True,
    )
    backup_identity: str | None = setting(
        values.PASSPHRASE, None, "For `restore`: a recipient's private key, or the path of its file.", secret=True
    )
    backup_schedule: str | None = setting(values.CALENDAR, "daily", "When each master keeps a backup on its own disk.")
    backup_keep: int = setting(
        values.whole_number(1, 1000), 7, "How many of those each master keeps, and as many of the playbooks'."
    )
    backup_command: tuple[str, ...] = setting(
        backups.COMMAND,
        [],
        "Carries each of those off its master. The file's path replaces `{}`, or else comes last.",
        secret=True,
    )
    renew_schedule: str | None = setting(
        values.CALENDAR,
        "auto",
        "When the hosts renew the certificates that are near expiry. `auto` is daily, or more often for short lives.",
    )


@dataclass(frozen=True)
class Rotation:
    """Replacing keys"""

    rotate: tuple[str, ...] = setting(
        values.list_of("list", values.one_of(*rotation.KINDS).parse),
        [],
        "For `rotate`: any of `ca`, `service-account-key` and `encryption-key`.",
    )
    rotate_until: str = setting(values.one_of(*rotation.STAGES), "finish", "The stage after which it stops.")
    rotate_despite_dependents: bool = setting(
        values.BOOLEAN, False, "Drop the old keys although nodes or pods may still depend on them."
    )


@dataclass(frozen=True)
class Users:
    """Users' kubeconfigs"""

    user: str | None = setting(values.TEXT, None, "For `kubeconfig`: the user's name.")
    user_groups: tuple[str, ...] = setting(values.WORDS, [], "That user's groups.")
    user_lifetime: timedelta = setting(
        values.DURATION, "8h", "How long that kubeconfig works. Only a new CA revokes it."
    )
    user_file: str | None = setting(
        values.PATH, None, "Where on the controller it goes.", otherwise="`USER.kubeconfig`"
    )


@dataclass(frozen=True)
class Reports:
    """Reports"""

    status_file: str | None = setting(
        values.PATH, None, "For `status`: where on the controller to write the report as JSON."
    )
    compliance_file: str | None = setting(values.PATH, None, "The same for `compliance`.")
    compliance_exceptions: dict[str, Any] = setting(
        values.MAPPING, {}, "The controls that you do not meet on purpose, each with its reason."
    )
    adopt_file: str = setting(
        values.PATH, "adopted.yml", "For `adopt`: where on the controller to write the cluster's settings."
    )
    render_dir: str | None = setting(values.PATH, None, "For `render`: the new folder.")


@dataclass(frozen=True)
class Removals:
    """Removals and drains"""

    remove: tuple[str, ...] = setting(
        values.WORDS,
        [],
        "For `remove_node`: the nodes to remove, by inventory name, node name or address. For `reset`: hosts that have"
        " since joined another cluster, and are to be reset all the same.",
    )
    confirm: str | None = setting(
        values.TEXT,
        None,
        "For `remove_node`, `reset`, `restore`, `rotate` and `adopt`, and for `site` to delete an add-on's data: the"
        " cluster's name. For `karmada_remove`: the instance's.",
    )
    drain_timeout: int = setting(values.SECONDS, 120, "How long a node may take to drain.")
    force_drain: bool = setting(
        values.BOOLEAN, False, "Also delete pods that have no controller, or that a disruption budget protects."
    )


@dataclass(frozen=True)
class Run:
    """The run"""

    break_lock: bool = setting(
        values.BOOLEAN, False, "Take the cluster's lock from the run that has it. Give it with `-e`, for one run."
    )
    timeout: int = setting(values.SECONDS, 240, "How long each wait may take.", per_host=True)
    reconnect_timeout: int = setting(
        values.SECONDS_OR_ZERO,
        60,
        "How long a connection that is lost during a run is tried again. With 0 the run stops at once.",
        per_host=True,
    )
    batch: str = setting(
        values.BATCH, "20%", "How many workers are upgraded, are maintained or restart a component at a time."
    )
    pipelining: bool = setting(
        values.BOOLEAN, True, "Ansible's pipelining. Turn it off where sudo has `requiretty`.", per_host=True
    )
    strategy: str = setting(
        values.STRATEGY, "linear", "The plays' strategy, which must run hosts in step. Give it with `-e`."
    )
