"""A finished cluster plans nothing, and each change restarts exactly what depends on it."""

from datetime import timedelta

import pytest

from plugins.module_utils.shared import layout
from plugins.module_utils.shared.state import Unit
from plugins.plugin_utils.planning import plan_summary
from unit import builders
from unit.estate import CONTROL_PLANE, MASTERS, WORKERS, order

EVERYONE = (*MASTERS, *WORKERS)
POLICY = {"rules": [{"level": "Metadata"}]}


def on(hosts, *components):
    return dict.fromkeys(hosts, sorted(components))


def in_cluster(estate):
    return [str(change) for found in estate.plan().cluster_changes.values() for change in found]


def assert_converged(estate):
    assert plan_summary.changes(estate.plan()) == [
        f"{len(estate.plan().hosts)} of {len(estate.plan().hosts)} hosts need no change."
    ]
    assert estate.plays() == {}


@pytest.mark.parametrize(("masters", "workers"), [(MASTERS, WORKERS), (("m1",), ()), (("m1",), ("m1", "w1"))])
def test_a_second_run_plans_nothing(blank, masters, workers):
    assert_converged(blank.but(masters=masters, workers=workers).applied())


def test_nor_does_one_after_swap_and_a_firewall_were_dealt_with(blank):
    estate = blank.having("w1", swap_steps=[("write", "/etc/fstab")], firewall="ufw")
    assert {"write /etc/fstab", "open 10250/tcp"} <= set(map(str, estate.changes("w1")))
    assert_converged(estate.applied())


def patch(**fields):
    return {"kubeadm_patches": [{"kind": "ClusterConfiguration", **fields}]}


CHANGES = {
    "API flag": ({"api_server_args": {"event-ttl": "2h"}}, on(MASTERS, *CONTROL_PLANE), ["store kubeadm-config"]),
    "SAN": ({"cert_sans": "api.example"}, on(MASTERS, *CONTROL_PLANE), ["store kubeadm-config"]),
    "audit policy": ({"audit_policy": POLICY}, on(MASTERS, *CONTROL_PLANE), []),
    "no audit": ({"audit_policy": False}, on(MASTERS, *CONTROL_PLANE), ["store kubeadm-config"]),
    "scheduler": (patch(scheduler={"extraArgs": {"v": 2}}), on(MASTERS, "kube-scheduler"), ["store kubeadm-config"]),
    "etcd": (patch(etcd={"local": {"peerCertSANs": ["e.example"]}}), on(MASTERS, "etcd"), ["store kubeadm-config"]),
    "kubelet": ({"kubelet_config": {"maxPods": 60}}, on(EVERYONE, "kubelet"), ["store kubelet-config"]),
    "kube-proxy": ({"kube_proxy_config": {"mode": "nftables"}}, {}, ["store kube-proxy"]),
    "MTU": ({"cni_mtu": 1400}, on(EVERYONE, "slipway-routed.service"), []),
    "Corefile": ({"corefile": ".:53 {\n}"}, {}, ["configure CoreDNS"]),
    "labels": ({"node_labels": "tier=db"}, {}, [f"mark {host}" for host in EVERYONE]),
    "taints": ({"node_taints": "a:PreferNoSchedule"}, {}, [f"mark {host}" for host in EVERYONE]),
    "timeout": ({"timeout": 600}, {}, []),
    "CA lifetime": ({"ca_lifetime": "5y"}, {}, ["store kubeadm-config"]),
    "CA lifetime above what kubeadm is told": ({"ca_lifetime": "20y"}, {}, []),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_restarts_what_depends_on_it_and_then_converges(built, change):
    given, restarts, shared = CHANGES[change]
    estate = built.setting(**given)
    assert (estate.restarts(), in_cluster(estate)) == (restarts, shared)
    assert not set(restarts) & set(order(estate.plan())["preparing"]), "restarts must roll, and preparing is parallel"
    assert_converged(estate.applied())


def test_a_new_san_reissues_one_certificate(built):
    changes = built.setting(cert_sans="api.example").changes("m2")
    assert {change.subject: change.reason for change in changes if "/pki/" in change.subject} == {
        f"/etc/kubernetes/pki/apiserver.{part}": "its names change: +api.example" for part in ("key", "crt")
    }


def test_one_hosts_setting_touches_only_that_host(built):
    estate = built.setting("w2", resolv_conf="/etc/pods-resolv.conf")
    assert (estate.restarts(), estate.plays()) == ({"w2": ["kubelet"]}, {"changing_workers": ["w2"]})


def test_old_certificates_restart_whatever_serves_them(built):
    estate = built.but(now=built.now + timedelta(days=300))
    assert estate.restarts() == on(MASTERS, "etcd", *CONTROL_PLANE, "kubelet") | on(["w1", "w2"], "kubelet")
    assert_converged(estate.applied())


def test_an_edited_manifest_is_put_back(built):
    path, held = layout.manifest_path("kube-scheduler"), built.states["m2"].components
    edited = held | {"kube-scheduler": held["kube-scheduler"] | {"edits": {path: ["edited", "good"]}}}
    estate = built.having("m2", components=edited)
    assert estate.restarts() == {"m2": ["kube-scheduler"]}
    [write] = [change for change in estate.changes("m2") if change.verb == "write"]
    assert (write.subject, write.before, write.after, write.reason) == (path, "edited", "good", "it was edited")


@pytest.mark.parametrize(
    ("path", "steps"),
    [
        (layout.CONTAINERD_CONFIG, ["restart containerd.service"]),
        (layout.BALANCER_CONFIG, ["reload slipway-balancer.service"]),
        (layout.SYSCTL_CONFIG, []),
        (layout.KUBEADM_CONFIG, []),
        (
            layout.AUDIT_POLICY,
            [step for pod in CONTROL_PLANE for step in (f"write {layout.manifest_path(pod)}", f"restart {pod}")],
        ),
    ],
)
def test_an_edited_file_is_put_back(built, path, steps):
    edited = {path: {"sha256": "other", "mode": 0o644, "content": "edited"}}
    estate = built.having("m1", files=built.states["m1"].files | edited)
    assert list(map(str, estate.changes("m1"))) == [f"write {path}", *steps]
    assert_converged(estate.applied())


@pytest.mark.parametrize(
    ("unit", "step"), [(Unit(True, True, True, "restart"), "restart"), (Unit(True, False, True), "start")]
)
def test_an_owed_restart_and_a_stopped_service_are_made_good(built, unit, step):
    estate = built.having("w1", units=built.states["w1"].units | {layout.CONTAINERD_UNIT: unit})
    assert list(map(str, estate.changes("w1"))) == [f"{step} containerd.service"]


def test_a_master_left_half_changed_is_finished_first(built):
    rest = {name: held for name, held in built.states["m3"].components.items() if name != "kube-apiserver"}
    estate = built.having("m3", components=rest).setting(api_server_args={"v": 2})
    assert estate.plays() == {"changing_masters": ["m3", "m1", "m2"]}


def test_a_deleted_node_object_restarts_its_kubelet(built):
    nodes = {name: node for name, node in built.live.nodes.items() if name != "w1"}
    assert built.with_live(nodes=nodes).restarts() == {"w1": ["kubelet"]}


def test_a_new_master_reloads_every_balancer_and_restarts_nothing(built):
    estate = built.having("m4", builders.host("192.0.2.14")).but(masters=(*MASTERS, "m4"))
    for host in EVERYONE:
        of_firewall = [f"write {layout.FIREWALL_PEERS}", "reload slipway-firewall.service"] if host in MASTERS else []
        assert list(map(str, estate.changes(host))) == [
            *of_firewall,
            f"write {layout.BALANCER_CONFIG}",
            "reload slipway-balancer.service",
        ]


def test_the_stored_configuration_waits_for_all_masters(built):
    estate = built.setting(api_server_args={"v": 2}).but(limit=("m1",))
    assert (estate.restarts(), in_cluster(estate)) == ({"m1": CONTROL_PLANE}, [])
    assert "Run again with every master in --limit." in estate.warnings()[0]


@pytest.mark.parametrize(
    ("name", "new", "old"),
    [
        ("cluster_name", "other", "kubernetes"),
        ("pod_cidr", "10.77.0.0/16", "10.244.0.0/16"),
        ("service_cidr", "10.78.0.0/16", "10.96.0.0/12"),
        ("node_prefix", 25, 24),
        ("dns_domain", "k8s.example", "cluster.local"),
    ],
)
def test_a_setting_that_is_fixed_for_life_is_refused_by_name(built, name, new, old):
    problem = built.setting(**{name: new}).problem()
    assert problem.startswith(f"m1, m2, m3, w1, w2: slipway_{name} is {new}, but the cluster has {old}.")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"version": "1.34.4"}, "slipway_version is 1.34.4, but the cluster has 1.34.3. site.yml never changes"),
        ({"cni": "none"}, "slipway_cni is none, but the cluster has routed."),
    ],
)
def test_so_are_the_version_and_the_network(built, fields, words):
    assert words in built.but(artifacts=builders.artifacts(**fields)).problem()


def test_a_patch_of_a_registration_reaches_the_running_kubelets_that_it_is_for(built):
    def patched(kind):
        return built.setting(kubeadm_patches=[{"kind": kind, "nodeRegistration": {"kubeletExtraArgs": {"v": 4}}}])

    assert patched("InitConfiguration").restarts() == {"m1": ["kubelet"]}
    assert patched("JoinConfiguration").restarts() == {host: ["kubelet"] for host in ("m2", "m3", "w1", "w2")}


def test_a_kubelet_that_protects_the_kernels_defaults_gets_its_sysctls(blank):
    written = blank.setting(kubelet_config={"protectKernelDefaults": True}).written("w1")[layout.SYSCTL_CONFIG]
    assert "vm/overcommit_memory = 1\n" in written
    assert "vm/" not in blank.written("w1")[layout.SYSCTL_CONFIG]
