"""The plan of an upgrade, and all that it refuses."""

from dataclasses import replace

import pytest

from plugins.module_utils.shared import layout
from plugins.module_utils.steps import cluster_view
from plugins.plugin_utils.planning.grounds import Ground, obstacles
from unit import builders
from unit.estate import Estate, arguments, kinds, order, shares, wiped

MASTERS = ["m1", "m2", "m3"]


def artifacts(version, etcd="3.6.5-0", **programs):
    images = [each.replace(builders.VERSION, version).replace("3.6.5-0", etcd) for each in builders.KUBEADM_IMAGES]
    made = builders.artifacts(version=version, kubeadm_images=images)
    versions = dict.fromkeys(("containerd", "runc", "cni-plugins", "crictl"), "2.2.0") | programs
    return replace(
        made, files=tuple(replace(each, version=versions.get(each.name, each.version)) for each in made.files)
    )


def with_nodes(estate, *names, **fields):
    nodes = estate.live.nodes
    return estate.with_live(nodes=nodes | {name: replace(nodes[name], **fields) for name in names or nodes})


@pytest.fixture(scope="module")
def old():
    """A cluster of 1.33 that is about to go to 1.34."""
    estate = with_nodes(Estate(artifacts=artifacts("1.33.4")).applied().with_live(version="v1.33.4"), version="v1.33.4")
    return estate.but(artifacts=artifacts("1.34.3"), operation="upgrade")


def budget(nodes=("w1",), desired=2, healthy=2):
    return {"name": "shop/db", "nodes": nodes, "expectedPods": 2, "desiredHealthy": desired, "currentHealthy": healthy}


def test_no_kubelet_is_replaced_before_all_api_servers_are(old):
    made = old.plan()
    first, rest = shares(made, "control_planes")["m1"], made.hosts["m1"]
    assert [each.subject for each in first.changes["programs"]] == ["kubeadm 1.34.3", "kubectl 1.34.3"]
    assert (sorted(first.restarts), rest.restarts) == (sorted(layout.STATIC_PODS), ["kubelet"])
    assert [str(each) for each in (*rest.changes["programs"], *rest.changes["drain"])] == [
        "install kubelet 1.34.3",
        "drain m1",
    ]
    assert [order(made)[name] for name in ("backing_up", "control_planes", "workers_in_turn")] == [
        MASTERS,
        MASTERS,
        ["w1", "w2"],
    ]
    assert "store kube-proxy" in map(str, made.cluster_changes["stored"])


def test_the_kubelets_wait_for_the_masters_to_show_their_new_api_servers(old):
    made, ground = old.plan(), Ground.API_IS_UPGRADED
    assert "Check that every API server is upgraded" in kinds(made)[3 : kinds(made).index("masters_in_turn")]
    expected = dict(arguments(made, "Check that the next turn"))[ground]
    upgraded = old.having("m1", components={"kube-apiserver": {"inputs": expected["m1"], "edits": {}}})
    assert [host for host in MASTERS if any(obstacles(ground, upgraded.states[host], expected[host]))] == ["m2", "m3"]


def test_a_half_upgraded_cluster_goes_on_and_not_back(old):
    half = old.having("m2", upgrading="1.34.3", cluster=None, api_error="starting", components={})
    made = half.plan()
    assert (order(made)["control_planes"], order(made)["backing_up"]) == (["m2", "m1", "m3"], [])
    assert "cannot be downgraded" in half.but(artifacts=artifacts("1.33.4")).problem()
    assert (
        "m2: its upgrade to 1.34.3 is not finished"
        in half.but(artifacts=artifacts("1.33.4"), operation="site").problem()
    )


def test_a_node_that_was_left_drained_goes_first(old):
    assert order(with_nodes(old, "w2", drained=True, ready=False).plan())["workers_in_turn"] == ["w2", "w1"]


def test_a_cordon_of_the_user_s_stays(old):
    marks = old.live.nodes["w1"].marks
    estate = with_nodes(old, "w1", marks=marks | {"spec": marks["spec"] | {"unschedulable": True}})
    assert [len(estate.plan().hosts[host].changes["uncordon"]) for host in ("w1", "w2")] == [0, 1]


def test_skew_is_refused_also_outside_the_limit(old):
    assert (
        "The kubelets of w2 (1.30.1) would be more than 3"
        in with_nodes(old, "w2", version="v1.30.1").but(limit=MASTERS).problem()
    )
    assert "--limit leaves out m1, m2, m3" in old.but(limit=["w1"]).problem()


def test_what_is_down_is_mended_first_and_blank_hosts_are_left_out(old):
    assert "w1: it is unreachable, so it cannot be upgraded" in old.but(unreachable=["w1"]).problem()
    assert "w1: it is not Ready" in with_nodes(old, "w1", ready=False).problem()
    assert "m3: its API server is not ready" in old.having("m3", cluster=None).problem()
    assert order(wiped(old, "w2").plan())["workers_in_turn"] == ["w1"]


def test_a_budget_counts_only_where_it_would_block(old):
    blocked = old.with_live(budgets=[budget()])
    assert "The disruption budget shop/db would block the drain of w1" in blocked.problem()
    assert blocked.but(limit=[*MASTERS, "w2"]).problems() == []
    assert blocked.setting(upgrade_drain=False).problems() == []
    assert "shop/db" in blocked.setting(force_drain=True).warnings()[0]
    waiting = old.with_live(budgets=[budget(desired=1, healthy=1)])
    assert (len(waiting.problems()), with_nodes(waiting, "w2", drained=True).problems()) == (1, [])


def test_only_apis_that_the_new_version_drops_count(old):
    labels = 'group="{}",removed_release="{}",resource="{}",subresource="",version="v1"'
    line = "apiserver_requested_deprecated_apis{{" + labels + "}} 1\n"
    metrics = (
        line.format("", "", "endpoints") + line.format("a.io", "1.34", "olds") + line.format("a.io", "1.35", "laters")
    )
    estate = old.with_live(removed_apis=cluster_view.removed_apis(metrics))
    assert "Clients have used olds.v1.a.io, which 1.34.3" in estate.problem()
    assert estate.setting(upgrade_despite_removed_apis=True).problems() == []


@pytest.mark.parametrize(
    ("held", "words"), [("3.5.16", "must reach 3.5.20"), ("3.7.0", "cannot go from"), ("3.5.21", "")]
)
def test_etcd_s_own_steps_are_kept(old, held, words):
    for host in MASTERS:
        old = old.having(host, etcd=old.states[host].etcd | {"version": held})
    said = " ".join(old.problems())
    assert (words in said, bool(said)) == (True, bool(words))


@pytest.mark.parametrize(
    ("offered", "installs"), [("2.10.0", ["install containerd 2.10.0"]), ("2.0.9", []), ("2.2.0", [])]
)
def test_containerd_alone_is_upgraded_and_never_downgraded(old, offered, installs):
    made = old.but(artifacts=artifacts("1.33.4", containerd=offered)).plan()
    assert list(map(str, made.hosts["w1"].changes["programs"])) == installs
    assert (order(made)["control_planes"], len(made.hosts["w1"].changes["drain"])) == ([], len(installs))


def test_only_an_upgrade_brings_another_version_of_the_network():
    def calico(version):
        made = artifacts("1.34.3")
        manifest = replace(made.files[0], kind="manifest", name="calico", arch="", version=version)
        return replace(made, cni="calico", files=(*made.files, manifest), network=({"v": version},))

    estate = Estate(artifacts=calico("3.32.1")).applied().but(artifacts=calico("3.33.0"))
    assert estate.plan().cluster_changes["stored"] == []
    assert "The cluster runs calico 3.32.1" in estate.warnings()[0]
    assert list(map(str, estate.but(operation="upgrade").plan().cluster_changes["stored"])) == ["store network"]


def test_what_runs_everywhere_waits_until_every_node_has_its_images(old):
    def stored(estate):
        return [each.subject for each in estate.plan().cluster_changes["stored"]]

    limited = old.but(limit=MASTERS)
    assert stored(limited) == ["kubeadm-config", "kubelet-config"]
    assert "wait for a run with every node" in limited.warnings()[0]
    assert "kube-proxy" in stored(limited.but(artifacts=replace(old.artifacts, offline=False)))


def test_the_user_s_tasks_never_meet_a_node_that_was_not_drained(old):
    estate = old.but(artifacts=artifacts("1.33.4", runc="2.3.0"))
    assert estate.plan().hosts["w1"].changes["drain"] == []
    assert len(estate.setting(upgrade_after_node="reboot.yml").plan().hosts["w1"].changes["drain"]) == 1


def test_an_upgrade_that_was_rolled_back_can_be_called_off(old):
    begun = old.having("m1", upgrading="1.34.3", binaries=old.states["m1"].binaries | {"kubeadm": "1.34.3"})
    made = begun.but(artifacts=artifacts("1.33.4")).plan()
    assert {"install kubeadm 1.33.4", "record version 1.33.4"} <= set(map(str, made.host_changes["m1"]))


def with_version(estate, host, version):
    record = estate.states[host].record
    programs = estate.states[host].binaries | {"kubelet": version}
    return estate.having(host, binaries=programs, record=replace(record, fixed=record.fixed | {"version": version}))


def test_a_worker_that_a_restore_left_ahead_is_brought_back(old):
    made = with_version(old, "w1", "1.34.3").but(artifacts=artifacts("1.33.4")).plan()
    assert list(map(str, made.hosts["w1"].changes["programs"])) == ["install kubelet 1.33.4"]


def test_no_second_backup_replaces_the_way_back(old):
    for host in MASTERS:
        old = with_version(old, host, "1.34.3")
    assert order(old.with_live(version="v1.34.3").plan())["backing_up"] == []
