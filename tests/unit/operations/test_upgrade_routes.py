"""An upgrade across several minor versions, in stages, and back."""

import random
from dataclasses import replace
from itertools import pairwise

import pytest

from plugins.module_utils.shared import layout
from plugins.module_utils.shared.version import Version
from plugins.plugin_utils.base import problems
from plugins.plugin_utils.controller import sourcing, waypoints
from plugins.plugin_utils.model import inventory
from plugins.plugin_utils.planning import draining, upgrade_route
from unit import builders
from unit.estate import Estate, kinds, order, restarts_of
from unit.operations.test_upgrading import MASTERS, artifacts, with_nodes, with_version

PODS = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"]
TRIAL_PATCH = f"{layout.PATCHES_DIR}/kube-apiserver-custom999-trial+json.json"


def running(version, etcd="3.6.5", **fields):
    estate = Estate(artifacts=artifacts(version, f"{etcd}-0"), **fields)
    for host in MASTERS:
        estate = estate.having(host, etcd={"version": etcd})
    return with_nodes(estate.applied().with_live(version=f"v{version}"), version=f"v{version}").but(operation="upgrade")


@pytest.fixture(scope="module")
def far():
    """A cluster of 1.31 that is about to go to 1.34."""
    return running("1.31.4").but(artifacts=artifacts("1.34.3"), ways=(artifacts("1.32.3"), artifacts("1.33.4")))


@pytest.fixture(scope="module")
def old():
    return running("1.33.4").but(artifacts=artifacts("1.34.3"))


@pytest.fixture(scope="module")
def paused(old):
    """The masters and w1 run 1.34, and w2 has stayed at 1.33."""
    new = running("1.34.3", shared=old.shared)
    images = {"install": [*old.states["w2"].images["install"], *new.states["w2"].images["install"]]}
    return with_nodes(new.having("w2", old.states["w2"], images=images), "w2", version="v1.33.4")


@pytest.fixture(scope="module")
def on_trial(old):
    return old.setting(upgrade_until="trial").applied().with_live(version="v1.34.3")


def installed(made, host):
    return [change.subject for change in made.host_changes[host] if change.verb == "install"]


def drains(made):
    return [change.subject for changes in made.host_changes.values() for change in changes if change.verb == "drain"]


def test_the_control_plane_takes_every_minor_and_each_node_is_drained_once(far):
    made = far.plan()
    assert installed(made, "m2") == [
        *(f"kubeadm 1.{v}" for v in ("32.3", "33.4", "34.3")),
        "kubectl 1.34.3",
        "kubelet 1.34.3",
    ]
    assert installed(made, "w1") == ["kubeadm 1.34.3", "kubelet 1.34.3"]
    assert drains(made) == [*MASTERS, "w1", "w2"]
    assert sorted(restarts_of(made, "m1")) == sorted([*PODS * 3, "etcd", "kubelet"])
    proof = "Check that every API server is upgraded"
    assert kinds(made)[:8] == ["backing_up", "fetching", *["control_planes", proof] * 3]
    assert "The way to 1.34.3 leads through 1.32.3 and 1.33.4." in made.notes


def test_a_kubelet_that_skips_a_minor_loses_its_checkpoints_once_it_is_drained(far, old):
    def drops(estate):
        return estate.plan().hosts["w1"].drops_checkpoints

    assert (drops(far), drops(old), drops(far.setting(upgrade_drain=False))) == (True, False, False)


def test_no_plan_is_made_with_a_release_missing(far):
    assert "on the way to 1.34.3 are not known" in far.but(ways=far.ways[1:]).problem()


def test_a_fourth_minor_makes_the_kubelets_stop_once(far):
    made = far.but(artifacts=artifacts("1.35.0"), ways=(*far.ways, artifacts("1.34.3"))).plan()
    assert [name for name in installed(made, "w1") if "kubelet" in name] == ["kubelet 1.34.3", "kubelet 1.35.0"]


def test_kubelets_stay_within_the_skew_and_stop_no_more_often_than_they_must():
    chance = random.Random(35)
    for _ in range(300):
        start = chance.randint(31, 40)
        target = start + chance.randint(1, 10)
        kubelet = start - chance.randint(0, 2)
        stops = upgrade_route.kubelet_stops({"w": kubelet}, range(start + 1, target))
        versions = [kubelet, *(minor for minor, hosts in stops.items() if hosts), target]
        assert all(later - earlier <= 3 for earlier, later in pairwise(versions))
        assert len(versions) - 1 == -((kubelet - target) // 3)


def test_an_interrupted_way_goes_on_from_the_release_that_every_master_has(far):
    def minors(estate):
        return upgrade_route.minors(estate.observed(), Version(1, 34, 3))

    passed = far.with_live(version="v1.32.3")
    for host in MASTERS:
        passed = passed.having(host, upgrading="1.32.3")
    assert (minors(far), minors(passed)) == ([32, 33], [33])
    assert minors(passed.having("m3", components={})) == [32, 33]
    assert minors(passed.having("m1", upgrading="1.33.4", cluster=None, components={})) == [33]
    assert order(passed.but(ways=far.ways[1:]).plan())["backing_up"] == []


def test_a_worker_at_the_limit_of_the_skew_catches_up_first(old):
    estate = with_version(running("1.34.3"), "w2", "1.31.4").but(artifacts=artifacts("1.35.0"))
    made = estate.but(ways=(artifacts("1.34.3"),)).plan()
    assert drains(made).count("w2") == 2
    assert kinds(made).index("workers_in_turn") < kinds(made).index("control_planes")


def test_etcd_moves_on_the_way_only_where_the_target_s_needs_it():
    ways = (artifacts("1.32.3", "3.5.16-0"), artifacts("1.33.4", "3.5.21-0"))
    estate = running("1.31.4", "3.5.15").but(artifacts=artifacts("1.34.3"), ways=ways)
    with_etcd = [turn for turn in estate.plan().turns if "m1" in turn.plans and "etcd" in turn.plans["m1"].restarts]
    assert [turn.title for turn in with_etcd] == [
        "Upgrade the control planes to 1.33.4, with etcd 3.5.21, one at a time",
        "Upgrade the control planes, one at a time",
    ]
    assert "must reach 3.5.20" in estate.but(ways=(ways[0], artifacts("1.33.4", "3.5.16-0"))).problem()


@pytest.mark.parametrize(("can_pull", "stops"), [(True, {34: "3.6.11"}), (False, {34: "3.6.8"})])
def test_online_the_way_takes_the_etcd_that_the_next_one_requires(can_pull, stops):
    offered = {34: Version(3, 6, 8), 35: Version(3, 6, 6)}
    found = upgrade_route.etcd_stops(Version(3, 5, 32), offered, Version(3, 7, 0), can_pull=can_pull)
    assert {minor: str(etcd) for minor, etcd in found.items()} == stops


def test_an_api_that_a_release_on_the_way_removes_is_refused_at_once(far):
    assert "olds.v1.a.io" in far.with_live(removed_apis={"olds.v1.a.io": "1.33"}).problem()


def way(final, running=(), **settings):
    ways, findings = waypoints.find([32, 33], final, builders.settings(**settings), running, ["amd64"])
    return [str(each.version) for each in ways], problems.sentences(findings, fatal=True)


def test_online_the_way_is_the_newest_pinned_patches_unless_others_are_given_or_run():
    final = sourcing.upstreams(Version(1, 34, 3), builders.settings())
    assert way(final) == (["1.32.13", "1.33.13"], [])
    assert way(final, upgrade_via="v1.33.4") == (["1.32.13", "1.33.4"], [])
    assert way(final, [Version(1, 32, 3)]) == (["1.32.3", "1.33.13"], [])
    assert "Give one for each minor version" in way(final, upgrade_via="1.33.4, 1.33.5")[1][0]


def test_with_a_bundle_the_way_needs_bundles(tmp_path):
    final = artifacts("1.34.3")
    assert "leads through 1.32. Give slipway_upgrade_via a bundle of it." in way(final)[1][0]
    assert "downloads nothing" in way(final, upgrade_via="1.32.3")[1][0]
    assert (
        f"In slipway_upgrade_via, the bundle {tmp_path} is not a bundle"
        in way(final, upgrade_via=[str(tmp_path)])[1][0]
    )


@pytest.mark.parametrize("typed", ["1.32.3,/srv/my bundle", " v1.32.3 , /srv/my bundle,", ["1.32.3", "/srv/my bundle"]])
def test_the_way_as_people_type_it(typed):
    assert builders.settings(upgrade_via=typed).upgrade_via == (Version(1, 32, 3), "/srv/my bundle")


def test_a_minor_version_alone_names_no_release():
    assert "Give all three parts" in builders.complaint(upgrade_via="1.32,1.33")


@pytest.mark.parametrize(("until", "workers"), [("control-plane", []), ("canary", ["w1"]), ("finish", ["w1", "w2"])])
def test_each_stage_ends_where_it_says(old, until, workers):
    made = old.setting(upgrade_until=until).plan()
    assert drains(made) == [*MASTERS, *workers]
    assert all(any(change.verb == "add image" for change in made.host_changes[host]) for host in ("w1", "w2"))


@pytest.mark.parametrize("until", ["trial", "control-plane", "canary"])
def test_an_earlier_stage_takes_a_pause_no_further(paused, until):
    assert paused.setting(upgrade_until=until).plan().changing_hosts == []


def test_canaries_are_hosts_or_groups_and_go_first(old):
    def named(text):
        return inventory.with_canaries(old.setting(upgrade_canaries=text).spec(), {"blue": ["m1", "w2"], "dbs": ["db"]})

    assert (named("blue").canaries, named("w2, w1").canaries) == (("w2",), ("w1", "w2"))
    assert "Did you mean blue?" in named("bleu").findings[-1].text
    assert all(named(text).findings[-1].fatal for text in ("dbs", "m1"))
    assert upgrade_route.moving_workers(replace(old.observed(), spec=named("blue")), ["w1", "w2"]) == (["w2"], ["w1"])


def test_groups_have_batches_of_their_own(old):
    assert draining.batches(old.setting(batch=2).observed(), ["w1", "w2"]) == [["w1", "w2"]]
    assert draining.batches(old.setting(batch=2).setting("w2", batch="100%").observed(), ["w1", "w2"]) == [
        ["w1"],
        ["w2"],
    ]


def test_pods_avoid_only_the_workers_that_this_run_drains_later(old):
    def later(estate):
        return [step.run.args[0] for turn in estate.plan().turns for step in turn.steps if step.title == "Drain"][3:]

    assert (later(old), later(old.setting(upgrade_until="canary"))) == ([["w2"], []], [[]])


@pytest.mark.parametrize("version", ["1.34.3", "1.33.4"])
def test_in_a_pause_site_plans_each_node_at_its_own_version(paused, version):
    estate = paused.but(operation="site", artifacts=artifacts(version))
    assert estate.plan().changing_hosts == []
    changed = estate.setting(kubelet_config={"maxPods": 99})
    assert changed.restarts() == {host: ["kubelet"] for host in (*MASTERS, "w1", "w2")}
    assert "kubernetesVersion: v1.33.4" in changed.written("w2")[layout.KUBEADM_CONFIG]
    assert "kubernetesVersion: v1.34.3" in changed.written("w1")[layout.KUBEADM_CONFIG]


def test_a_worker_that_the_limit_left_out_gets_the_images_of_the_cluster_s_pods(paused, old):
    estate = paused.having("w2", old.states["w2"]).but(operation="site")
    assert list(map(str, estate.changes("w2"))) == ["add image registry.k8s.io/kube-proxy:v1.34.3"]


def test_site_still_refuses_a_version_that_no_node_runs(paused):
    assert "never changes the version" in paused.but(operation="site", artifacts=artifacts("1.35.0")).problems()[0]


def test_a_node_that_lacks_a_binary_of_its_own_version_says_so(paused):
    binaries = {name: version for name, version in paused.states["w2"].binaries.items() if name != "kubelet"}
    problem = paused.having("w2", binaries=binaries).but(operation="site").problem()
    assert "w2: it lacks kubelet, and needs Kubernetes 1.33.4 while the upgrade pauses" in problem


def test_in_a_pause_the_canary_goes_back_and_nothing_else_changes(paused):
    estate = paused.but(artifacts=artifacts("1.33.4"))
    made = estate.plan()
    assert (installed(made, "w1"), drains(made)) == (["kubeadm 1.33.4", "kubelet 1.33.4"], ["w1"])
    assert (made.changing_hosts, made.cluster_changes["stored"], made.hosts["w1"].drops_checkpoints) == (
        ["w1"],
        [],
        True,
    )
    assert "Only the workers go back" in estate.warnings()[0]


def test_after_the_end_only_a_limit_takes_workers_back_and_only_within_the_skew():
    backup = {"controller": "", "path": "/var/backups/slipway/k-1-upgrade.backup", "time": 1, "size": 1}
    done = running("1.35.0").having("m2", backups=[backup]).but(artifacts=artifacts("1.33.4"))
    assert "cannot be downgraded" in done.problem()
    assert f"m2:{backup['path']}" in done.problem()
    assert drains(done.but(limit=["w2"]).plan()) == ["w2"]
    assert "only 3 minor versions behind" in done.but(limit=["w2"], artifacts=artifacts("1.31.4")).problem()


def test_a_patch_release_goes_back(old):
    estate = old.but(artifacts=artifacts("1.33.2"))
    made = estate.plan()
    assert estate.warnings()[0] == "slipway_version 1.33.2 is older than the cluster's 1.33.4. The cluster goes back."
    assert not any("goes back" in text for text in old.warnings())
    assert (order(made)["control_planes"], installed(made, "w1")) == (MASTERS, ["kubeadm 1.33.2", "kubelet 1.33.2"])


def test_a_trial_changes_three_pods_and_nothing_else(old):
    estate = old.setting(upgrade_until="trial")
    made = estate.plan()
    assert estate.restarts() == dict.fromkeys(MASTERS, PODS)
    assert (installed(made, "m1"), made.cluster_changes["stored"], kinds(made)[0]) == ([], [], "backing_up")
    patch = estate.written("m1")[TRIAL_PATCH]
    assert ("kube-apiserver:v1.34.3" in patch, "--emulated-version=1.33" in patch) == (True, True)


@pytest.mark.parametrize("version", ["1.34.3", "1.33.4"])
def test_a_trial_lasts_through_site(on_trial, version):
    assert on_trial.plan().changing_hosts == []
    assert on_trial.but(operation="site", artifacts=artifacts(version)).plan().changing_hosts == []


@pytest.mark.parametrize(("version", "drained"), [("1.33.4", []), ("1.34.3", [*MASTERS, "w1", "w2"])])
def test_a_trial_goes_back_or_is_finished(on_trial, version, drained):
    made = on_trial.setting(upgrade_until="finish").but(artifacts=artifacts(version)).plan()
    assert f"remove {TRIAL_PATCH}" in map(str, made.host_changes["m1"])
    assert drains(made) == drained


def test_a_trial_cannot_go_back_once_a_master_behaves_as_the_new_version(on_trial, old):
    ahead = on_trial.having("m1", upgrading="1.34.3", files=old.states["m1"].files)
    assert "cannot be downgraded" in ahead.but(artifacts=artifacts("1.33.4")).problem()


@pytest.mark.parametrize(
    ("version", "words"), [("1.33.9", "a patch release"), ("1.35.0", "for the next minor version")]
)
def test_a_trial_is_only_for_the_next_minor(old, version, words):
    assert words in old.setting(upgrade_until="trial").but(artifacts=artifacts(version)).problem()
