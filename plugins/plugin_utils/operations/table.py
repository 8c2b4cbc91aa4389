"""The one table of operations. No other code knows one by its name."""

from ...module_utils.shared.state import Detail
from ..base.problems import Refusal, did_you_mean
from ..compliance import report as compliance
from ..model.scope import Scope
from ..model.stages import Stage
from ..planning.checks import confirmation
from . import adopt, backup, defrag, karmada, maintain, remove_node, reset, restore, site, upgrade
from .credentials import kubeconfig, renew_certs, rotate
from .operation import Operation, Unfinished

_ROLLOUT = (Stage.LEADER, Stage.CA_HOLDER, Stage.FINAL_HOST, Stage.BATCH)
_RENEWAL = (
    Stage.ETCD_HOSTS,
    Stage.EXPIRED_MASTERS,
    Stage.UNHEALTHY_MASTERS,
    Stage.CHANGING_MASTERS,
    Stage.CHANGING_WORKERS,
)
_CONFIGURATION = Scope.CERTIFICATES | Scope.SETTINGS

OPERATIONS = {
    "site": Operation(
        site.make,
        (
            *(Stage.LOAD_BALANCERS, Stage.PREPARING, Stage.FIRST_MASTER, Stage.EARLY_WORKERS, Stage.JOINING_MASTERS),
            *(Stage.STORING, Stage.BALANCERS_OUTSIDE_LIMIT, Stage.JOINING_WORKERS, Stage.FINISHING),
            *(Stage.ADMITTING, Stage.FIREWALLS_BEHIND),
            *(Stage.BALANCING, Stage.EARLY_KUBELETS, Stage.EARLY_MASTERS, Stage.EARLY_STORING),
            *(Stage.PROVING_KEY_IS_READ, Stage.PROVING_KEY_IS_UNUSED, Stage.PROVING_ENDPOINT_IS_LEFT),
            *(Stage.MERGING_KEYS, Stage.ENCRYPTING, Stage.SETTLING, *_ROLLOUT, *_RENEWAL),
        ),
        _CONFIGURATION | Scope.ETCD_MEMBERS | Scope.TRANSITIONS,
        Unfinished.MEMBER_REPLACEMENT | Unfinished.TRANSITION,
        needs_artifacts=True,
        reports_problems_together=True,
        warns_of_end_of_life=True,
    ),
    "upgrade": Operation(
        upgrade.make,
        (
            *(Stage.BACKING_UP, Stage.FETCHING, Stage.CONTROL_PLANES, Stage.UPGRADING_MASTERS, Stage.UPGRADING_WORKERS),
            *(Stage.BALANCING, Stage.ETCD_HOSTS, Stage.PROVING_API_IS_UPGRADED),
            *(Stage.BEFORE_NODE, Stage.AFTER_NODE, Stage.BALANCERS_OUTSIDE_LIMIT, Stage.FINISHING, *_ROLLOUT),
        ),
        _CONFIGURATION | Scope.KUBERNETES_VERSION | Scope.OTHER_VERSIONS,
        Unfinished.UPGRADE,
        (Detail.ETCD, Detail.VERSION_AND_NETWORK, Detail.BUDGETS_AND_APIS, Detail.FRAGILE_PODS),
        begins_with_backup=True,
        needs_artifacts=True,
        reports_problems_together=True,
        warns_of_end_of_life=True,
    ),
    "restore": Operation(
        restore.make,
        (
            Stage.BACKUP_SOURCE,
            Stage.MASTERS,
            Stage.ETCD_HOSTS,
            Stage.LOAD_BALANCERS,
            Stage.WORKERS,
            Stage.BALANCERS_OUTSIDE_LIMIT,
            Stage.STORING,
            Stage.FINISHING,
            *_ROLLOUT,
        ),
        _CONFIGURATION | Scope.KUBERNETES_VERSION,
        Unfinished.ANY & ~Unfinished.RESET,
        (Detail.ETCD,),
        needs_artifacts=True,
        check_request=confirmation.check,
        waives_objections=True,
    ),
    "renew_certs": Operation(
        renew_certs.make, (*_ROLLOUT, *_RENEWAL), Scope.CERTIFICATES, Unfinished.UPGRADE, waives_objections=True
    ),
    "rotate": Operation(
        rotate.make,
        (Stage.MERGING_KEYS, Stage.BACKING_UP, Stage.SHOWING, Stage.ROTATING, *_ROLLOUT, *_RENEWAL),
        Scope.CERTIFICATES,
        Unfinished.ROTATION,
        (Detail.ETCD,),
        check_request=rotate.check_request,
        begins_with_backup=True,
        waives_objections=True,
    ),
    "maintain": Operation(
        maintain.make,
        (Stage.UPGRADING_MASTERS, Stage.UPGRADING_WORKERS, Stage.MAINTAIN_TASKS, Stage.FINISHING, *_ROLLOUT),
        observes=(Detail.ETCD, Detail.BUDGETS_AND_APIS, Detail.FRAGILE_PODS),
        waives_objections=True,
    ),
    "defrag": Operation(
        defrag.make,
        (Stage.DEFRAGMENTING, Stage.FINAL_HOST),
        may_follow=Unfinished.ANY & ~Unfinished.RESTORE,
        observes=(Detail.ETCD,),
        waives_objections=True,
    ),
    "backup": Operation(
        backup.make,
        (Stage.BACKUP_SOURCE,),
        may_follow=Unfinished.ANY,
        observes=(Detail.ETCD,),
        changes_cluster=False,
        waives_objections=True,
    ),
    "kubeconfig": Operation(
        kubeconfig.make, (Stage.CA_HOLDER,), may_follow=Unfinished.ANY, changes_cluster=False, waives_objections=True
    ),
    "status": Operation(
        observes=(Detail.ETCD, Detail.VERSION_AND_NETWORK, Detail.STATIC_PODS, Detail.KUBELETS, Detail.BACKUP_SCHEDULE),
        needs_artifacts=True,
        tolerates_missing_artifacts=True,
        changes_cluster=False,
        waives_objections=True,
    ),
    "compliance": Operation(changes_cluster=False, check_request=compliance.check_exceptions, waives_objections=True),
    "render": Operation(needs_artifacts=True, reports_problems_together=True, changes_cluster=False),
    "remove_node": Operation(
        remove_node.make,
        (Stage.LEADER, Stage.STAYING, Stage.LEAVING_MASTERS, Stage.LEAVING),
        may_follow=Unfinished.RESET | Unfinished.MEMBER_REPLACEMENT,
        may_follow_as_repair=Unfinished.UPGRADE | Unfinished.ROTATION | Unfinished.TRANSITION,
        observes=(Detail.FRAGILE_PODS,),
        check_request=remove_node.check_request,
        waives_objections=True,
    ),
    "reset": Operation(
        reset.make,
        (Stage.LEADER, Stage.DRAINING, Stage.LEAVING, Stage.FINAL_HOST),
        may_follow=Unfinished.ANY,
        observes=(Detail.FRAGILE_PODS,),
        check_request=confirmation.check,
        waives_objections=True,
    ),
    "adopt": Operation(
        adopt.make,
        (Stage.ADOPTING, Stage.KEY_HOLDERS, Stage.LEADER, Stage.BACKUP_SOURCE),
        # It changes none of that, but tells what `site` would.
        _CONFIGURATION | Scope.ETCD_MEMBERS,
        only_reads_unless_confirmed=True,
        begins_with_backup=True,
    ),
    "karmada": Operation(
        karmada.make,
        (Stage.LEADER, Stage.FETCHING, Stage.KARMADA),
        # It only adds images, but refuses what `site` would.
        _CONFIGURATION,
        needs_artifacts=True,
        check_request=karmada.check_install,
        runs_elsewhere=karmada.is_elsewhere,
        waives_objections=True,
    ),
    "karmada_remove": Operation(
        karmada.make,
        (Stage.LEADER, Stage.KARMADA),
        may_follow=Unfinished.ANY & ~Unfinished.RESTORE,
        check_request=karmada.check_removal,
        runs_elsewhere=karmada.is_elsewhere,
        waives_objections=True,
    ),
}
# For the operations that take in another: `status` shows what `site` would change, and `upgrade` begins with a backup.
SITE, BACKUP, KUBECONFIG = OPERATIONS["site"], OPERATIONS["backup"], OPERATIONS["kubeconfig"]


def named(name: str) -> Operation:
    if name not in OPERATIONS:
        raise Refusal(f"{name} is not an operation.{did_you_mean(name, OPERATIONS)} They are {', '.join(OPERATIONS)}.")
    return OPERATIONS[name]
