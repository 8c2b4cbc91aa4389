"""The operations that are swept. docs/develop/fault-sweep.md says how to add one."""

from collections.abc import Callable
from dataclasses import dataclass

from plugins.module_utils.shared import layout

from . import goals, starts
from .model import floating
from .model.network import USERS_BALANCER
from .running.invariants import Promise
from .running.runner import Request


@dataclass(frozen=True)
class Operation:
    # What leads to its start from blank hosts: playbooks, and functions that change the world.
    history: tuple
    request: Request
    goal: Callable = goals.nothing_more
    # The inventory for which site.yml then has nothing to do.
    afterwards: Request | None = None
    promises: Promise = Promise.ALL
    # For one that must fail even with no fault: what the user does before the next run.
    remedy: Callable | None = None
    # False where site.yml is meant to have work afterwards, or to refuse.
    settles: bool = True


def _built(inventory, *more):
    return inventory, starts.deploy_workload, *more


def _site(before, after, *mishaps, goal=goals.nothing_more):
    return Operation(_built(before, *mishaps), after, goal, after)


def _playbook(name, inventory, *history, goal, settings=None, **fields):
    request = inventory.but(playbook=name).setting(**settings or {})
    return Operation(_built(inventory, *history), request, goal, **{"afterwards": inventory} | fields)


def _move(inventory, hosts, start):
    moved = inventory.but(moved=hosts)
    return Operation(_built(inventory, start), moved.setting(confirm="kubernetes"), goals.have_moved(*hosts), moved)


_THREE = Request()
# Where a worker would only be read.
_MASTERS = Request(workers=())
_ONE = Request(masters=("m1",))
_TWO_WORKERS = _ONE.but(workers=("w1", "w2"))
_PLAIN = _MASTERS.setting(encrypt_secrets=False)
_ETCD_APART = Request(masters=("m1",), workers=(), etcd=("e1", "e2", "e3"))
_NEWER = _THREE.but(version="1.34.3")
_OLDEST = _THREE.but(version="1.31.4")
_ACROSS_THREE = _NEWER.but(playbook="upgrade", via=("1.32.3", "1.33.4"))
_ACROSS_FOUR = _ONE.but(playbook="upgrade", version="1.35.0", via=("1.32.3", "1.33.4", "1.34.3"))
_TRIAL = _MASTERS.but(playbook="upgrade", version="1.34.3").setting(upgrade_until="trial")
_CANARY = _TWO_WORKERS.but(playbook="upgrade", version="1.34.3").setting(upgrade_until="canary", upgrade_canaries="w2")
_PAUSED = _TWO_WORKERS.but(version="1.34.3")
_MOVED = {"api_balancer": "external", "api_endpoint": f"{USERS_BALANCER}:6443"}
_CONFIRMED = {"confirm": "kubernetes"}
_NEW_KEY = _CONFIRMED | {"rotate": ["encryption-key"]}
_BACKUP = {"backup_file": "~/taken.backup"}
_FLOATING = _MASTERS.setting(floating_address=floating.ADDRESS)
_OTHER_ADDRESS = "192.0.2.251"
_ADOPTING = _MASTERS.but(playbook="adopt")
_KARMADA = _ONE.setting(karmada=True, karmada_crds="{supplies}/crds")

OPERATIONS = {
    "remove_masters": _playbook(
        "remove_node",
        _THREE,
        settings=_CONFIRMED | {"remove": ["m2", "m3"]},
        goal=goals.are_blank("m2", "m3"),
        afterwards=_ONE,
    ),
    "remove_protected_worker": _playbook(
        "remove_node",
        _TWO_WORKERS,
        starts.protect_workload,
        settings=_CONFIRMED | {"remove": ["w1"]},
        goal=goals.are_blank("w1"),
        afterwards=_ONE.but(workers=("w2",)),
        remedy=starts.release_workload,
    ),
    "remove_worker": _playbook(
        "remove_node",
        _TWO_WORKERS,
        settings=_CONFIRMED | {"remove": ["w1"]},
        goal=goals.are_blank("w1"),
        afterwards=_ONE.but(workers=("w2",)),
    ),
    "rotate_key": _playbook("rotate", _THREE, settings=_NEW_KEY, goal=goals.only_a_new_key),
    "resume_rotation": _playbook(
        "rotate",
        _ONE,
        _ONE.but(playbook="rotate").setting(**_NEW_KEY, rotate_until="sign"),
        starts.interrupt_the_last_stage,
        settings=_NEW_KEY,
        goal=goals.replaced(layout.ENCRYPTION),
    ),
    "heal_split_key": _playbook(
        "site", _MASTERS, starts.split_the_key, goal=goals.every_secret_readable, promises=~Promise.READS
    ),
    "rotate_split_key": _playbook(
        "rotate",
        _MASTERS,
        starts.split_the_key,
        # The later stages are those of any rotation.
        settings=_NEW_KEY | {"rotate_until": "trust"},
        settles=False,
        goal=goals.every_secret_readable,
        promises=~Promise.READS,
    ),
    "install": Operation((), _THREE, afterwards=_THREE),
    "grow": _site(_ONE, _THREE.but(workers=("w1", "w2"))),
    "change_flag": _site(_MASTERS, _MASTERS.setting(api_server_args={"v": 2}), goal=goals.api_servers_have("v", "2")),
    "wiped_master": _site(_THREE, _THREE, starts.wipe_first_master),
    "damaged_master": _site(_MASTERS, _MASTERS, starts.damage_second_member),
    "encryption_on": _site(_PLAIN, _MASTERS.setting(encrypt_secrets=True), goal=goals.secrets_are(encrypted=True)),
    "encryption_off": _site(_MASTERS, _PLAIN, goal=goals.secrets_are(encrypted=False)),
    "move_endpoint": _site(_THREE, _THREE.setting(**_MOVED), goal=goals.kubelets_use_the_users_balancer),
    "add_floating_address": _site(_MASTERS, _FLOATING, goal=goals.floats(floating.ADDRESS)),
    "change_floating_address": _site(
        _FLOATING, _MASTERS.setting(floating_address=_OTHER_ADDRESS), goal=goals.floats(_OTHER_ADDRESS)
    ),
    "remove_floating_address": _site(_FLOATING, _MASTERS, goal=goals.floats(None)),
    "hand_floating_address_over": _site(
        _FLOATING, _FLOATING.setting(api_server_args={"v": 2}), goal=goals.floats(floating.ADDRESS)
    ),
    "take_over_from_kube_vip": Operation(
        _built(
            _MASTERS.setting(**_MOVED),
            starts.make_it_anothers,
            starts.run_kube_vip,
            _ADOPTING,
            _ADOPTING.setting(**_CONFIRMED),
        ),
        _MASTERS,
        goals.floats(USERS_BALANCER),
        _MASTERS,
    ),
    "leave_ipvs": _site(
        _ONE, _ONE.setting(kube_proxy_mode="nftables"), starts.leave_ipvs_rules, goal=goals.no_ipvs_rules
    ),
    "move_hosts": _move(_THREE, ("m1", "m2", "w1"), starts.add_second_addresses),
    "move_lost_master": _move(_MASTERS, ("m2",), starts.boot_with_other_addresses("m2")),
    "move_etcd_host": _move(_ETCD_APART, ("e2",), starts.add_second_addresses),
    "move_all_hosts": _move(_THREE, _THREE.hosts, starts.boot_with_other_addresses(*_THREE.hosts)),
    "move_all_with_etcd_apart": _move(
        _ETCD_APART, _ETCD_APART.hosts, starts.boot_with_other_addresses(*_ETCD_APART.hosts)
    ),
    "external_etcd": _site(_ETCD_APART, _ETCD_APART, starts.wipe_host_of_etcd),
    "upgrade": Operation(
        _built(_THREE),
        _NEWER.but(playbook="upgrade").setting(upgrade_after_node="{supplies}/hook.yml"),
        goals.runs(_NEWER.version),
        _NEWER,
    ),
    "upgrade_three_minors": Operation(
        _built(_OLDEST), _ACROSS_THREE, goals.releases("1.34.3", "34", m1="1.34.3", w1="1.34.3"), _NEWER
    ),
    "upgrade_four_minors": Operation(
        _built(_ONE.but(version="1.31.4")),
        _ACROSS_FOUR,
        goals.releases("1.35.0", "35", m1="1.35.0", w1="1.35.0"),
        _ONE.but(version="1.35.0"),
    ),
    "trial": Operation(
        _built(_MASTERS), _TRIAL, goals.releases("1.34.3", "33", m1="1.33.4"), _TRIAL.but(playbook="site")
    ),
    "trial_back": Operation(
        _built(_MASTERS, _TRIAL), _MASTERS.but(playbook="upgrade"), goals.releases("1.33.4", "33"), _MASTERS
    ),
    "trial_finished": Operation(
        _built(_MASTERS, _TRIAL),
        _TRIAL.setting(upgrade_until="finish"),
        goals.releases("1.34.3", "34", m1="1.34.3"),
        _MASTERS.but(version="1.34.3"),
    ),
    "canary": Operation(
        _built(_TWO_WORKERS), _CANARY, goals.releases("1.34.3", "34", w1="1.33.4", w2="1.34.3"), _PAUSED
    ),
    "canary_back": Operation(
        _built(_TWO_WORKERS, _CANARY),
        _TWO_WORKERS.but(playbook="upgrade"),
        goals.releases("1.34.3", "34", w1="1.33.4", w2="1.33.4"),
        _PAUSED,
    ),
    "change_in_pause": Operation(
        _built(_TWO_WORKERS, _CANARY),
        _PAUSED.setting(kubelet_config={"maxPods": 99}),
        goals.releases("1.34.3", "34", w1="1.33.4", w2="1.34.3"),
        _PAUSED.setting(kubelet_config={"maxPods": 99}),
    ),
    "patch_back": Operation(
        _built(_TWO_WORKERS),
        _TWO_WORKERS.but(playbook="upgrade", version="1.33.2"),
        goals.releases("1.33.2", "33", w1="1.33.2", w2="1.33.2"),
        _TWO_WORKERS.but(version="1.33.2"),
    ),
    "renew_certs": _playbook("renew_certs", _THREE, goal=goals.replaced("pki/apiserver.crt", "pki/etcd/peer.crt")),
    "doctor": _playbook("doctor", _THREE, goal=goals.nothing_more),
    "defrag": _playbook("defrag", _THREE, goal=goals.all_defragmented),
    # The module `reboot` waits in real time for a host that is away.
    "maintain": _playbook(
        "maintain", _THREE, starts.offer_updates, settings={"timeout": 1}, goal=goals.all_patched_and_rebooted
    ),
    "restore": _playbook(
        "restore",
        _THREE,
        _THREE.but(playbook="backup").setting(**_BACKUP),
        starts.write_after_the_backup,
        settings=_CONFIRMED | _BACKUP,
        goal=goals.back_at_the_backup,
        promises=Promise.DRAINING | Promise.READS,
    ),
    "restore_latest": _playbook(
        "restore",
        _MASTERS,
        _MASTERS.but(playbook="rotate").setting(**_NEW_KEY),
        starts.write_after_a_run_with_a_backup,
        settings=_CONFIRMED | {"backup_file": "latest"},
        goal=goals.back_at_the_backup,
        promises=Promise.DRAINING | Promise.READS,
    ),
    "reset": _playbook(
        "reset",
        _THREE,
        settings=_CONFIRMED,
        goal=goals.are_blank(*_THREE.hosts),
        afterwards=None,
        promises=Promise.NONE,
    ),
    "reset_worker": Operation(
        _built(_TWO_WORKERS),
        _TWO_WORKERS.but(playbook="reset", limit="w1").setting(**_CONFIRMED),
        goals.are_blank("w1"),
    ),
    "adopt": Operation(
        _built(_THREE.setting(**_MOVED), starts.make_it_anothers, _THREE.but(playbook="adopt")),
        _THREE.but(playbook="adopt").setting(**_CONFIRMED),
        goals.all_adopted,
        _THREE,
        settles=False,
    ),
    "karmada": _playbook("karmada", _KARMADA, goal=goals.karmada_runs),
    "karmada_remove": _playbook(
        "karmada_remove",
        _KARMADA,
        _KARMADA.but(playbook="karmada"),
        settings={"confirm": "karmada", "karmada_delete_data": True},
        goal=goals.karmada_is_gone,
    ),
    "rotate_cas": _playbook(
        "rotate", _THREE, settings=_CONFIRMED | {"rotate": ["ca"]}, goal=goals.replaced(layout.CA, layout.ETCD_CA)
    ),
}
