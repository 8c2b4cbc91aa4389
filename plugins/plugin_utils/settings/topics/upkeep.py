"""The settings of the playbooks that look after a cluster, and of any run."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from ....module_utils.shared.operations import rotation
from ....module_utils.shared.version import Version
from ...formats import backups, values, waypoints
from .. import node_kinds
from .entry import setting


@dataclass(frozen=True)
class Upgrades:
    """Upgrades and maintenance"""

    upgrade_via: tuple[Version | str, ...] = setting(
        waypoints.VIA,
        [],
        "The versions or the bundles through which an upgrade [across several minor"
        " versions](../operate/upgrade.md#several-minor-versions) passes, one for each.",
        otherwise="the newest pinned patch release of each minor version; required with a bundle",
        secret=True,
    )
    upgrade_until: str = setting(
        values.one_of("trial", "control-plane", "canary", "finish"),
        "finish",
        "The [stage](../operate/upgrade.md#stages) after which the `upgrade` playbook pauses.",
    )
    upgrade_canaries: tuple[str, ...] = setting(
        values.WORDS,
        [],
        "The workers, as hosts or groups of the inventory, that are upgraded before the others.",
        otherwise="with `slipway_upgrade_until: canary`, the first worker",
    )
    upgrade_before_node: str | None = setting(
        values.PATH,
        None,
        "A file of your own tasks, which the `upgrade` playbook runs on each node before it drains the node.",
    )
    upgrade_after_node: str | None = setting(
        values.PATH,
        None,
        "A file of your own tasks, which the `upgrade` playbook runs on each upgraded node before it uncordons the"
        " node.",
    )
    upgrade_drain: bool = setting(
        values.BOOLEAN, True, "Whether the `upgrade` playbook drains each node before it upgrades the node."
    )
    upgrade_backup: bool = setting(
        values.BOOLEAN, True, "Whether the `upgrade` playbook takes a backup before it changes the cluster."
    )
    upgrade_despite_removed_apis: bool = setting(
        values.BOOLEAN,
        False,
        "Whether the `upgrade` playbook goes ahead although clients have used APIs that the new Kubernetes version"
        " removes.",
    )
    maintain_tasks: str | None = setting(
        values.PATH,
        None,
        "A file of your own tasks, which the [`maintain`](../operate/maintain.md) playbook runs on each drained host"
        " in place of the package updates.",
        otherwise="none, so the distribution's updates are installed",
    )
    maintain_reboot: str = setting(
        node_kinds.REBOOT,
        "auto",
        "Whether the `maintain` playbook reboots each host after the updates or your tasks. `auto` reboots a host"
        " when its distribution asks for a reboot or a new kernel is installed.",
    )


@dataclass(frozen=True)
class Backups:
    """Backups and certificate renewal"""

    backup_file: str | None = setting(
        values.PATH,
        None,
        "The path of a backup on the controller, or a directory for a new backup. The"
        " [`restore`](../operate/backup.md#restore) playbook also takes `latest` or `MASTER:PATH`.",
        otherwise="a new file in `~/slipway-backups` for the `backup` playbook; other playbooks keep their backups"
        " on the masters",
    )
    backup_passphrase: str | None = setting(
        values.PASSPHRASE,
        None,
        "The passphrase that [encrypts](../operate/backup.md#encryption) the backups that playbooks take, and"
        " decrypts them for `restore`. Keep it in a vault.",
        secret=True,
    )
    backup_recipients: tuple[str, ...] | None = setting(
        backups.RECIPIENTS,
        None,
        "The `age` or SSH public keys to which scheduled backups are encrypted. Playbooks encrypt to these keys too,"
        " unless a passphrase is set. `none` allows scheduled backups to leave the master unencrypted.",
        secret=True,
    )
    backup_identity: str | None = setting(
        values.PASSPHRASE,
        None,
        "The private key with which the `restore` playbook decrypts a backup that was encrypted to"
        " `slipway_backup_recipients`. Give the key, or the path of its file.",
        secret=True,
    )
    backup_schedule: str | None = setting(
        values.CALENDAR,
        "daily",
        "When each master takes a [scheduled backup](../operate/backup.md#daily-backups) to its own disk, as a"
        " systemd `OnCalendar` value.",
    )
    backup_keep: int = setting(
        values.whole_number(1, 1000),
        7,
        "How many scheduled backups each master keeps. Each master also keeps this many of the backups that playbooks"
        " take.",
    )
    backup_command: tuple[str, ...] = setting(
        backups.COMMAND,
        [],
        "A command that copies each scheduled backup off its master. The backup's path replaces `{}`, or is appended"
        " if the command has no `{}`.",
        secret=True,
    )
    renew_schedule: str | None = setting(
        values.CALENDAR,
        "auto",
        "When the [renewal timers](../operate/certificates.md#the-renewal-timers) renew certificates that are near"
        " expiry, as a systemd `OnCalendar` value. `auto` is daily, or more often for short-lived certificates.",
    )


@dataclass(frozen=True)
class Rotation:
    """Key rotation"""

    rotate: tuple[str, ...] = setting(
        values.list_of("list", values.one_of(*rotation.KINDS).parse),
        [],
        "What the [`rotate`](../operate/rotate.md) playbook replaces: any of `ca`, `service-account-key` and"
        " `encryption-key`.",
    )
    rotate_until: str = setting(
        values.one_of(*rotation.STAGES), "finish", "The stage after which the `rotate` playbook stops."
    )
    rotate_despite_dependents: bool = setting(
        values.BOOLEAN,
        False,
        "Whether the `rotate` playbook drops the old keys although nodes or pods may still depend on them.",
    )


@dataclass(frozen=True)
class Users:
    """Kubeconfigs for users"""

    user: str | None = setting(
        values.TEXT,
        None,
        "The name of the user for whom the `kubeconfig` playbook [issues a"
        " kubeconfig](../operate/certificates.md#issue-a-kubeconfig-for-a-user).",
    )
    user_groups: tuple[str, ...] = setting(
        values.WORDS, [], "The groups of the user for whom the `kubeconfig` playbook issues a kubeconfig."
    )
    user_lifetime: timedelta = setting(
        values.DURATION,
        "8h",
        "How long a user's kubeconfig is valid. Only replacing the cluster's CA revokes the kubeconfig sooner.",
    )
    user_file: str | None = setting(
        values.PATH,
        None,
        "The path on the controller to which the `kubeconfig` playbook writes the user's kubeconfig.",
        otherwise="`USER.kubeconfig`",
    )


@dataclass(frozen=True)
class Reports:
    """Reports and output files"""

    status_file: str | None = setting(
        values.PATH, None, "The path on the controller to which the `status` playbook writes its report as JSON."
    )
    metrics_file: str | None = setting(
        values.PATH,
        None,
        "The path on the controller to which the `status` playbook writes its report in Prometheus' text format.",
    )
    doctor_file: str | None = setting(
        values.PATH, None, "The path on the controller to which the `doctor` playbook writes its report as JSON."
    )
    support_file: str | None = setting(
        values.PATH,
        None,
        "The path on the controller to which the `doctor` playbook writes a support bundle, as a gzipped tar archive.",
    )
    compliance_file: str | None = setting(
        values.PATH, None, "The path on the controller to which the `compliance` playbook writes its report as JSON."
    )
    compliance_exceptions: dict[str, Any] = setting(
        values.MAPPING,
        {},
        "The CIS controls that you deliberately do not meet, as a mapping from the control's number to your reason.",
    )
    adopt_file: str = setting(
        values.PATH,
        "adopted.yml",
        "The path on the controller to which the `adopt` playbook writes the cluster's settings.",
    )
    render_dir: str | None = setting(
        values.PATH,
        None,
        "The directory on the controller to which the `render` playbook writes. It must not exist yet.",
    )


@dataclass(frozen=True)
class Removals:
    """Node removal, confirmation and drains"""

    remove: tuple[str, ...] = setting(
        values.WORDS,
        [],
        "The nodes that the `remove_node` playbook removes, by inventory name, node name or address. For the `reset`"
        " playbook, it lists hosts to reset even though they have since joined another cluster.",
    )
    confirm: str | None = setting(
        values.TEXT,
        None,
        "Confirms a destructive run. Give the cluster's name for `remove_node`, `reset`, `restore`, `rotate` and"
        " `adopt`, and to let `site` move a host to a new address or delete an add-on's data. Give the Karmada"
        " instance's name for `karmada_remove`.",
    )
    drain_timeout: int = setting(values.SECONDS, 120, "How long the drain of one node may take.")
    force_drain: bool = setting(
        values.BOOLEAN,
        False,
        "Whether a drain also deletes pods that no workload controller would recreate, and pods that a"
        " PodDisruptionBudget protects.",
    )


@dataclass(frozen=True)
class Run:
    """Lock, timeouts and batches"""

    break_lock: bool = setting(
        values.BOOLEAN,
        False,
        "Takes the [cluster lock](../operate/safety.md#the-cluster-lock) away from the run that holds it. Give this"
        " setting with `-e`, for one run.",
    )
    timeout: int = setting(
        values.SECONDS,
        240,
        "How many seconds a playbook waits for any one thing, such as a component that is starting.",
        per_host=True,
    )
    reconnect_timeout: int = setting(
        values.SECONDS_OR_ZERO,
        60,
        "How long Slipway retries a [lost connection](../operate/safety.md#lost-connections) to a host during a run."
        " With `0`, the run stops at once.",
        per_host=True,
    )
    batch: str = setting(
        values.BATCH,
        "20%",
        "How many workers at a time are upgraded, are maintained or restart a component. Give a number or a"
        " percentage. Only workers with the same value share a batch, and a percentage is of those.",
        per_host=True,
    )
    pipelining: bool = setting(
        values.BOOLEAN,
        True,
        "Whether Slipway's plays use Ansible's pipelining. Turn it off for hosts on which sudo has `requiretty`.",
        per_host=True,
    )
    strategy: str = setting(
        values.STRATEGY,
        "linear",
        "The Ansible strategy of Slipway's plays. The strategy must keep hosts in step, as `linear` does. Give this"
        " setting with `-e`.",
    )
