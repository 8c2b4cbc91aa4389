"""Whether a host can be a node."""

from collections.abc import Iterable, Mapping
from typing import Any

from ....module_utils.shared import layout
from ....module_utils.shared.runtimes import RUNTIMES
from ....module_utils.shared.state import HostState
from ....module_utils.shared.version import Version
from ...base.problems import Finding, Invalid, some, warning
from ...formats import x509
from ...kubeadm import reservation
from ...model.scope import Scope
from ...node import data_dirs, node_binaries, system, volume_dir
from ...node.balancers import api_address
from ...node.context import NodeContext
from ...node.runtimes import runtime
from ...settings import etcd_place
from ...settings.table import Settings
from . import artifact_checks, component_checks, file_owners, network_checks, safeguards, support

_NOTABLE_SKEW = 10


def check_clocks(states: Mapping[str, HostState]) -> Iterable[Finding]:
    """Certificates start five minutes early, so no two clocks, the controller's included, may differ by more."""
    skews = {"the controller": 0.0, **{host: state.skew for host, state in states.items()}}
    limit = x509.BACKDATING.total_seconds()
    beyond = {host: skew for host, skew in skews.items() if abs(skew) > limit}
    for host, skew in skews.items():
        if abs(skew) > _NOTABLE_SKEW:
            amount = f"{abs(skew) / 60:.0f} min" if abs(skew) >= 120 else f"{abs(skew):.0f} s"
            text = (
                f"its clock is {amount} {'ahead of' if skew > 0 else 'behind'} the controller's. Synchronise the"
                " clocks."
            )
            yield Finding(host, text, fatal=host in beyond)
    first = min(skews, key=skews.__getitem__)
    last = max(skews, key=skews.__getitem__)
    if not beyond and skews[last] - skews[first] > limit:
        text = f"The clocks of {first} and {last} are {skews[last] - skews[first]:.0f} s apart. Synchronise them."
        yield Finding(None, text)


def check_disks(host: str, state: HostState) -> Iterable[Finding]:
    """Unmounted data would look lost, and be made anew on the wrong disk. A host that joins mounts it as it goes."""
    for usual in state.unmounted if state.joined or state.has_member_service else ():
        yield Finding(host, f"{state.data_dirs[usual]} is not mounted on {usual}. Mount its disk, and reboot the host.")


def check_manifests(host: str, state: HostState) -> Iterable[Finding]:
    prefixes = tuple(f"{layout.MANIFESTS_DIR}/{pod}." for pod in layout.STATIC_PODS)
    manifests = set(map(layout.manifest_path, layout.STATIC_PODS))
    if copies := [path for path in state.traces if path.startswith(prefixes) and path not in manifests]:
        text = (
            f"the kubelet also loads {some(copies)}, which may hide the real manifest. Move it out of that directory."
        )
        yield Finding(host, text)


def check_machine(
    host: str, master: bool, settings: Settings, state: HostState, minor: int | None
) -> Iterable[Finding]:
    if not state.has_systemd:
        yield Finding(host, "it does not run systemd, which Slipway needs.")
    if state.arch is None:
        yield Finding(host, f"its architecture is {state.machine}. Slipway supports amd64 and arm64.")
    if absent := [name for name in system.kernel_modules(settings) if name in state.absent_modules]:
        # Without the release, dnf takes the modules of the newest kernel and not of the running one.
        package = f"kernel-modules-extra-{state.kernel}" if state.package_manager == "dnf" else "its extra modules"
        yield Finding(host, f"its kernel lacks {', '.join(absent)}. Install {package}.")
    if system.resolver_file(settings, state) is None:
        servers = some(state.nameservers.get("/etc/resolv.conf", ())) or "no name server"
        yield Finding(
            host,
            f"/etc/resolv.conf has {servers}, which pods cannot use. Name a file with reachable servers in"
            " slipway_resolv_conf.",
        )
    if state.joined:
        return
    ignored = {word.lower() for word in settings.ignore_preflight_errors}
    for check, has, needs, unit in (("NumCPU", state.cpus, 2, "CPUs"), ("Mem", state.memory_mb, 1700, "MB of memory")):
        if master and has < needs and not ignored & {check.lower(), "all"}:
            yield Finding(
                host,
                f"a master needs {needs} {unit}, and it has {has}. Add more, or put {check} in"
                " slipway_ignore_preflight_errors.",
            )
    release = Version.find(state.kernel)
    # From 1.34 on, kubeadm only warns of it.
    if minor in (32, 33) and release and release < (4, 19) and not ignored & {"systemverification", "all"}:
        yield Finding(
            host,
            f"kubeadm 1.{minor} refuses its kernel, {state.kernel}. Boot Linux 4.19 or later, or put SystemVerification"
            " in slipway_ignore_preflight_errors.",
        )
    if not state.is_promoted:
        yield from (Finding(host, text) for text in _conflicts(master, settings, state))
    yield from (warning(host, text) for text in _host_warnings(settings, state))


def _host_warnings(settings: Settings, state: HostState) -> Iterable[str]:
    """What may break a node. It is no reason to refuse, for the host may have rules of its own that allow for one."""
    if settings.api_balancer == "ipvs" and "keepalived_connect_any" in state.selinux_off:
        yield "SELinux may keep keepalived from the API servers. Run `setsebool -P keepalived_connect_any 1`."
    if cloud := [unit for unit in ("nm-cloud-setup.service", "nm-cloud-setup.timer") if state.unit(unit).enabled]:
        yield f"nm-cloud-setup adds routing rules that can cut pods off. Disable {' and '.join(cloud)}, and reboot."
    if state.unit("fapolicyd.service").active:
        yield (
            "fapolicyd is on, and by default lets only packaged programs run. Allow those in"
            f" {layout.BIN_DIR}, {layout.CNI_BIN_DIR} and {layout.ROOTS_DIR}."
        )


def _is_foreign(state: HostState, unit: str, binary: str) -> bool:
    return f"{layout.UNIT_DIR}/{unit}" not in state.owned and (
        state.unit(unit).exists or state.tools.get(binary, "") not in ("", *state.owned)
    )


def _conflicts(master: bool, settings: Settings, state: HostState) -> Iterable[str]:
    own_balancer = f"{layout.UNIT_DIR}/{layout.BALANCER_UNIT}" in state.owned
    relayed = (layout.BALANCER_PORT, layout.REGISTRY_RELAY_PORT) if own_balancer else ()
    of_master = layout.MASTER_LISTENS if etcd_place.is_stacked(settings) else layout.CONTROL_PLANE_LISTENS
    ports = [*layout.NODE_LISTENS, *(of_master if master else ())]
    ports += network_checks.listens(settings.cni, settings) if settings.cni else []
    if settings.api_balancer == "haproxy":
        ports.append(layout.BALANCER_PORT)
    if settings.embedded_registry:
        ports += [layout.REGISTRY_RELAY_PORT, *([layout.REGISTRY_PORT] if master else [])]
    for port in ports:
        if str(port) in state.listeners and port not in relayed:
            yield f"port {port} is in use by {state.listeners[str(port)]}, and the node needs it. Stop that program."
    if _is_foreign(state, layout.KUBELET_UNIT, "kubelet"):
        yield "it has a kubelet that Slipway did not install. Uninstall it."
    # CRI-O is told which network to use. containerd takes the first file.
    if state.cni_configs and not state.record and settings.cni != "none" and not RUNTIMES[settings.runtime].is_crio:
        yield (
            f"{layout.CNI_CONFIG_DIR} holds {some(state.cni_configs)}, of another network, which pods might get. Move"
            " it away."
        )
    yield from runtime_conflicts(master, settings, state)


def runtime_conflicts(master: bool, settings: Settings, state: HostState) -> Iterable[str]:
    own_runtime = not RUNTIMES[settings.runtime].is_hosts_own
    foreign = [name for name in ("crio", "containerd") if _is_foreign(state, f"{name}.service", name)]
    # Docker's containerd is not in CRI-O's way.
    if own_runtime and foreign and (settings.runtime == "install" or "crio" in foreign):
        yield (
            f"it has a {foreign[0]} that Slipway did not install. To use it, set slipway_runtime to host-{foreign[0]};"
            " or uninstall it."
        )
        return
    own_containerd = settings.runtime == "install"
    if own_containerd and state.containerd_data and f"{layout.UNIT_DIR}/{layout.CONTAINERD_UNIT}" not in state.owned:
        yield f"{layout.CONTAINERD_DATA} holds an earlier runtime's data, which a reset would delete. Move it away."
    runtime_tools = {"install": ("ctr", "runc", "crictl"), "crio": ("pinns", "crictl")}.get(settings.runtime, ())
    binaries = ["kubeadm", *(["kubectl"] if master else []), *runtime_tools]
    existing = [path for path in map(state.tools.get, binaries) if path and path.startswith(f"{layout.BIN_DIR}/")]
    configs = [layout.CONTAINERD_CONFIG] if own_containerd else []
    configs += [layout.CRICTL_CONFIG] if own_runtime else []
    existing += [path for path in configs if path in state.files]
    if foreign := [path for path in existing if path not in state.owned]:
        yield f"Slipway would overwrite {', '.join(foreign)}, which it did not install. Move that away."


def check_documents(context: NodeContext, kubesprays: Mapping[str, Any]) -> Iterable[Finding]:
    host = context.node.host
    settings = context.settings
    try:
        documents = context.documents
    except Invalid as error:
        yield Finding(host, str(error))
        return
    if Scope.SETTINGS not in context.cluster.scope:
        return
    yield from support.check_node(context)
    yield from (Finding(host, text) for text in runtime.unusable_settings(context))
    yield from component_checks.check(context)
    yield from safeguards.check(context, kubesprays)
    if not etcd_place.is_stacked(settings) and any(patch.target == "etcd" for patch in context.pod_patches):
        text = "A static pod patch is for etcd, which has no pod here. Give flags in etcd.local.extraArgs."
        yield Finding(host, text)
    if settings.etcd_endpoints and (context.local_etcd.get("extraArgs") or settings.etcd_version):
        yield warning(None, "slipway_etcd_version and etcd.local have no effect on slipway_etcd_endpoints.")
    if settings.node_static_pod_patches and not context.node.master:
        yield Finding(host, "slipway_node_static_pod_patches matches nothing on a worker. Give it to masters only.")
    own = {kind for kind, _ in (*settings.node_kubeadm_patches, *settings.node_kubeadm_patches_json6902)}
    used, unused = (documents.init, documents.join) if context.is_first_master else (documents.join, documents.init)
    if context.node.master and unused["kind"] in own and used["kind"] not in own:
        yield warning(
            host,
            f"its patch of kind {unused['kind']} has no effect, for it"
            f" {'initialises' if context.is_first_master else 'joins'} the cluster. Any master may do either, so give"
            f" it as {used['kind']} too.",
        )
    shared = {kind for kind, _ in (*settings.kubeadm_patches, *settings.kubeadm_patches_json6902)}
    differs = context.shared_documents.init["nodeRegistration"] != context.shared_documents.join["nodeRegistration"]
    if differs and documents.join["kind"] not in shared and documents.init["kind"] in shared:
        yield warning(
            None,
            "A patch of InitConfiguration's nodeRegistration reaches only the first master. For all, give it as"
            " JoinConfiguration too.",
        )
    yield from (Finding(host, text) for text in api_address.complaints(context))
    if settings.ipvs_address in context.node.ips:
        yield Finding(host, f"slipway_ipvs_address {settings.ipvs_address} is its own address. Choose a free one.")


def check_node(context: NodeContext) -> Iterable[Finding]:
    host = context.node.host
    state = context.state
    artifacts = context.cluster.artifacts
    if closed := system.closed_openings(context):
        if context.settings.firewall == "leave":
            text = f"{state.firewall} is on, and slipway_firewall is leave. It must allow: {', '.join(closed)}."
            yield warning(host, text)
        elif state.unsaved_rules and any(opening.startswith("to ") for opening in closed):
            yield Finding(
                host,
                "firewalld must be reloaded once, which would lose its unsaved rules. Keep them with `firewall-cmd"
                " --runtime-to-permanent`, drop them with `firewall-cmd --reload`, or set slipway_firewall to leave.",
            )
    yield from (Finding(host, text) for text in reservation.complaints(context.settings, state))
    yield from (Finding(host, text) for text in system.complaints(context))
    yield from (Finding(host, text) for text in data_dirs.complaints(context))
    yield from (Finding(host, text) for text in volume_dir.complaints(context))
    # The kubelet never runs a release that is only passed through.
    yield from () if context.cluster.upgrade.passing else runtime.check(context)
    yield from network_checks.check(context)
    if unapplied := runtime.unapplied(context):
        yield warning(
            host,
            f"its own runtime is not edited, so {', '.join(unapplied)} will not reach it in full. Set that up in the"
            " runtime itself.",
        )
    if state.arch not in artifacts.architectures:
        yield Finding(
            host,
            f"it is {state.arch}, and slipway_bundle is for {some(artifacts.architectures)}. Build the bundle with"
            f" {state.arch} in slipway_bundle_architectures.",
        )
        return
    yield from artifact_checks.check(context)
    yield from (Finding(host, text) for text in file_owners.complaints(context))
    for name in node_binaries.names(context):
        binary = artifacts.binary(name, state.arch)
        if (
            binary
            and state.joined
            and state.binaries.get(name, binary.version) != binary.version
            and not name.startswith("kube")
            and binary not in node_binaries.missing(context)
        ):
            yield warning(
                host,
                f"it keeps {name} {state.binaries[name]}. New nodes get {binary.version}, and upgrade.yml brings a"
                " newer one.",
            )
