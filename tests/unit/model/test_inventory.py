"""Which hosts form the cluster, and what is wrong with their variables."""

import pytest

from plugins.plugin_utils.base import problems
from plugins.plugin_utils.base.problems import Finding, Refusal
from plugins.plugin_utils.model import inventory
from plugins.plugin_utils.settings import reader
from unit import builders

UNNAMED = (None, None)
TWO_CLUSTERS = {"a_cp": ["a1"], "a_w": ["a2"], "b_cp": ["b1"], "b_w": ["b2"], "db": ["d1"]}
NAMED = {host: (f"{host[0]}_cp", f"{host[0]}_w") for host in ("a1", "a2", "b1", "b2")}


def roster(groups, named=UNNAMED):
    return inventory.choose_roster(groups, {host: named for hosts in groups.values() for host in hosts})


def said(found, *, fatal=True):
    return problems.sentences(found.findings, fatal=fatal)


@pytest.mark.parametrize(
    ("groups", "named"),
    [
        ({"masters": ["m"], "nodes": ["w"]}, UNNAMED),
        ({"kube_control_plane": ["m"], "kube_node": ["w"], "etcd": ["m"]}, UNNAMED),
        ({"masters": ["m"], "nodes": ["w"], "kube_control_plane": ["x"], "kube_node": ["y"]}, UNNAMED),
        ({"cp": ["m"], "pool": ["w"], "masters": ["x"], "nodes": ["y"]}, ("cp", "pool")),
        ({"masters": ["m"], "pool": ["w"]}, (None, "pool")),
    ],
)
def test_the_clusters_groups_are_chosen_and_other_hosts_left_out(groups, named):
    found = roster(groups | {"db": ["d"]}, named)
    assert (found.masters, found.nodes, found.hosts, found.findings) == (("m",), ("w",), ("m", "w"), ())


@pytest.mark.parametrize("groups", [{}, {"masters": []}, {"nodes": ["w"]}])
def test_no_masters(groups):
    [problem] = said(roster(groups))
    assert problem.startswith("There are no masters: the inventory's group masters is missing or empty.")


@pytest.mark.parametrize(
    ("groups", "named", "words"),
    [
        ({"master": ["m"], "nodes": ["w"]}, UNNAMED, "is missing or empty. Did you mean master?"),
        ({"masters": ["m"], "pool": ["w"]}, (None, "pol"), "pol is not a group of the inventory. Did you mean pool?"),
        ({"cp": ["m"], "nodes": ["w"]}, ("cp", None), "Set slipway_nodes_group too."),
    ],
)
def test_a_doubtful_group_is_refused(groups, named, words):
    [problem] = said(roster(groups, named))
    assert words in problem


def test_a_group_of_workers_that_would_be_ignored_is_refused():
    assert said(roster({"masters": ["m"], "workers": ["w"]}), fatal=True) == [
        "The group workers would not be part of the cluster. To use it, set slipway_nodes_group=workers. To do without"
        " it, add an empty group nodes."
    ]
    assert roster({"masters": ["m"], "nodes": [], "workers": ["w"]}).findings == ()


def test_two_clusters_in_one_run_are_refused():
    with pytest.raises(Refusal, match=r"several clusters.* a_cp \+ a_w, b_cp \+ b_w. Choose one with --limit"):
        inventory.choose_roster(TWO_CLUSTERS, NAMED)


def test_a_limit_to_one_worker_chooses_its_whole_cluster():
    assert inventory.choose_roster(TWO_CLUSTERS, {"b2": NAMED["b2"], "d1": UNNAMED}).hosts == ("b1", "b2")


def test_a_limit_to_other_hosts_chooses_no_cluster():
    assert inventory.choose_roster({"masters": ["m"], "db": ["d"]}, {"d": UNNAMED}) is None


def test_an_even_number_of_masters_warns(blank):
    assert blank.but(masters=("m1", "m2")).warnings() == [
        "2 masters survive no more failures than 1. Use an odd number."
    ]


@pytest.mark.parametrize(
    ("variable", "meant"),
    [
        ("slipway_pod_cdir", "slipway_pod_cidr"),
        ("slipway_verison", "slipway_version"),
        ("SLIPWAY_VERSION", "slipway_version"),
        ("slipway-version", "slipway_version"),
        ("slipway-pod-cidr", "slipway_pod_cidr"),
        ("slipwya_dns_domain", "slipway_dns_domain"),
    ],
)
def test_a_misspelt_variable_gets_a_suggestion(variable, meant):
    assert reader.is_setting(variable)
    assert reader.read({variable: "x"})[1] == {variable: f"{variable} is not a setting. Did you mean {meant}?"}


@pytest.mark.parametrize("variable", ["ansible_timeout", "ssh_timeout", "swap_version", "skipper_version", "version"])
def test_the_estates_other_variables_are_not_ours(variable):
    assert not reader.is_setting(variable)


def test_hosts_that_disagree_are_named_with_their_values(blank):
    assert blank.setting("w2", pod_cidr="10.77.0.0/16").problem() == (
        "slipway_pod_cidr must be the same on every host, but is 10.244.0.0/16 on m1, m2, m3, w1; 10.77.0.0/16 on w2."
        " Set it once, for a group that holds them all."
    )


def test_other_spellings_and_per_host_settings_are_no_disagreement(blank):
    estate = blank.setting(version="1.34.3").setting("w1", version="v1.34.3", pod_cidr=["10.244.0.0/16"], swap="keep")
    assert estate.problems() == []


def test_a_ca_needs_its_key():
    assert "go together" in builders.complaint(ca_cert="-----BEGIN CERTIFICATE-----\n-----END CERTIFICATE-----")


def test_all_problems_come_together_and_nothing_is_planned(blank):
    estate = (
        blank.setting(dns_domian="x", service_cidr="10.244.0.0/20")
        .setting("w1", node_name="m1")
        .setting("m3", cluster_name="other")
        .having("m2", skew=900, listeners={"6443": "nginx"})
        .having("w2", has_systemd=False)
    )
    expected = [
        "m1, m2, m3, w1, w2: slipway_dns_domian is not a setting",
        "slipway_cluster_name must be the same",
        "m1, w1 would share the node name m1",
        "m2: its clock is 15 min ahead",
        "m2: port 6443 is in use by nginx",
        "w2: it does not run systemd",
        "slipway_pod_cidr 10.244.0.0/16 overlaps",
    ]
    assert [problem[: len(start)] for problem, start in zip(estate.problems(), expected, strict=True)] == expected
    made = estate.attempt()
    assert (made.hosts, made.turns) == ({}, [])
    with pytest.raises(Refusal, match=r"^Nothing was changed. Slipway found 7 problems:\n- m1"):
        problems.refuse_if_any(made.findings)


def test_a_problem_of_two_hundred_hosts_is_one_line():
    findings = [Finding(f"w{number}", "it is wrong.") for number in range(200)]
    assert problems.sentences(findings, fatal=True) == ["w0, w1, w2, w3, w4 and 195 more: it is wrong."]
