"""A live cluster's new endpoint, and encryption turned on or off."""

from dataclasses import replace

import pytest

from plugins.module_utils.shared import layout
from plugins.plugin_utils.planning.grounds import Ground, obstacles
from unit.estate import MASTERS, Estate, arguments, kinds, order, shares, wiped

EXTERNAL = {"api_balancer": "external", "api_endpoint": "api.example.org:6443"}
KEY = f"{layout.KUBERNETES_DIR}/{layout.ENCRYPTION}"


def said(plan):
    return {str(change) for changes in plan.changes.values() for change in changes}


def names(part):
    [leaf] = part.work.leaves
    return leaf.profile.sans


@pytest.fixture(scope="module")
def external():
    return Estate().setting(**EXTERNAL).applied()


@pytest.fixture
def encrypted(built):
    for host in MASTERS:
        built = built.having(host, encryption_providers=["secretbox", "identity"])
    return built


@pytest.fixture(scope="module")
def plain():
    return Estate().setting(encrypt_secrets=False).applied()


def test_the_old_balancer_and_name_go_only_after_every_client_has_moved(built):
    plan = built.setting(**EXTERNAL).plan()
    for own in plan.hosts.values():
        assert f"remove {layout.BALANCER_CONFIG}" in said(shares(plan, "settling")[own.node.host]) - said(own)
        assert f"write {layout.KUBELET_IDENTITY}" in said(own)
    first, last = (names(shares(plan, part)["m2"]) for part in ("opening", "settling"))
    assert (first - last, "api.example.org" in last) == ({"127.0.0.1"}, True)
    assert "kube-proxy" in [change.subject for change in plan.cluster_changes["stored"]]


def test_the_new_balancer_runs_before_any_client_moves(external):
    plan = external.setting(api_balancer=None, api_endpoint=None).plan()
    assert all(
        f"start {layout.BALANCER_UNIT}" in said(shares(plan, "opening")[own.node.host]) for own in plan.hosts.values()
    )


def test_an_interrupted_move_keeps_both_names_even_if_the_settings_go_back(built):
    record = built.states["m1"].record
    moved = replace(record, fixed={**record.fixed, **EXTERNAL})
    plan = built.having("m1", record=moved, changing={"endpoints": [layout.BALANCER_ENDPOINT]}).plan()
    assert all("api.example.org" in names(shares(plan, "opening")[host]) for host in MASTERS)


def test_a_worker_that_missed_the_move_follows_alone(built, external):
    late = replace(
        built.states["w2"],
        credentials={**built.states["w2"].credentials, "pki/ca": external.states["w2"].credentials["pki/ca"]},
    )
    estate = external.having("w2", late).but(limit=("w2",))
    assert (order(estate.plan())["settling"], estate.restarts()["w2"].count("kubelet")) == (["w2"], 1)


@pytest.mark.parametrize("settings", [EXTERNAL, {"encrypt_secrets": False}])
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda estate: estate.but(limit=("m1", "m2", "w1", "w2")), "--limit leaves out m3"),
        (lambda estate: estate.but(unreachable=("m3",)), "this run lacks m3"),
        (lambda estate: wiped(estate, "w2"), "w2 would join"),
        (lambda estate: estate.but(operation="renew_certs"), "Only site.yml changes that"),
    ],
)
def test_a_change_that_could_not_end_does_not_begin(encrypted, settings, change, words):
    assert words in " ".join(change(encrypted.setting(**settings)).problems())


def test_a_virtual_address_changes_only_by_way_of_haproxy(blank):
    ipvs = blank.setting(api_balancer="ipvs").applied()
    assert "Move to slipway_api_balancer haproxy first" in ipvs.setting(ipvs_address="169.254.1.1").problem()
    assert f"remove {layout.IPVS_CONFIG}" in said(shares(ipvs.setting(api_balancer=None).plan(), "settling")["w1"])


def test_every_master_reads_a_new_key_before_one_writes_with_it(plain):
    plan = plain.setting(encrypt_secrets=True).plan()
    assert order(plan)["early_masters"] == order(plan)["encrypting"] == list(MASTERS)
    assert plan.cluster.ca_holder == "m1"
    for own in map(plan.hosts.get, MASTERS):
        assert (own.work.key_writes, shares(plan, "encrypting")[own.node.host].work.key_writes) == (False, True)
    assert [host for host in MASTERS if "rewrite the Secrets" in map(str, plan.host_changes[host])] == ["m3"]


def test_the_key_goes_only_after_the_secrets_are_rewritten(encrypted):
    plan = encrypted.setting(encrypt_secrets=False).plan()
    assert (order(plan)["encrypting"], order(plan)["changing_masters"]) == (list(MASTERS), list(MASTERS))
    for own in map(plan.hosts.get, MASTERS):
        assert (shares(plan, "encrypting")[own.node.host].work.key_writes, own.work.obsolete) == (False, [])
        assert shares(plan, "settling")[own.node.host].work.obsolete == [KEY]


def test_turning_it_on_half_way_and_then_off_still_rewrites(plain, encrypted):
    half = plain.having(
        "m1",
        authorities={**plain.states["m1"].authorities, layout.ENCRYPTION: "x"},
        encryption_providers=["secretbox"],
        changing={"encryption": True},
    )
    assert "rewrite the Secrets" in map(str, half.changes("m3"))


def test_a_master_that_is_down_does_not_lose_its_key_ahead_of_the_rewriting(encrypted):
    assert "with that set to true" in encrypted.setting(encrypt_secrets=False).having("m2", cluster=None).problem()


def test_workers_get_serving_certificates_before_an_api_server_asks_for_them(blank):
    stages = order(blank.setting(kubelet_serving_certs=False).applied().setting(kubelet_serving_certs=True).plan())
    assert (stages["early_kubelets"], stages["changing_workers"]) == (["w1", "w2"], [])


def test_a_serving_certificate_that_is_no_longer_wanted_is_not_left_to_expire(built):
    paths = [f"{layout.PKI_DIR}/kubelet.{part}" for part in ("crt", "key")]
    estate = built.setting(kubelet_serving_certs=False)
    assert estate.having("w1", owned=[*built.states["w1"].owned, *paths]).plan().hosts["w1"].work.obsolete == paths


def against(ground, plan, states):
    expected = dict(arguments(plan, "Check that the next turn"))[ground]
    return [host for host in expected if list(obstacles(ground, states[host], expected[host]))]


def test_no_api_server_writes_with_a_key_before_all_run_with_it(plain):
    plan = plain.setting(encrypt_secrets=True).plan()
    assert kinds(plan)[2:5] == ["early_masters", "Check that every master reads the key", "encrypting"]
    states = {host: replace(plain.states[host], authorities={layout.ENCRYPTION: "key"}) for host in MASTERS}
    restarted = {"kube-apiserver": {"inputs": plan.hosts["m1"].work.inputs["kube-apiserver"], "edits": {}}}
    states["m1"] = replace(states["m1"], components=restarted)
    assert against(Ground.KEY_IS_READ, plan, states) == ["m2", "m3"]


def test_no_api_server_loses_the_key_before_all_have_stopped_writing_with_it(encrypted):
    plan = encrypted.setting(encrypt_secrets=False).plan()
    assert kinds(plan)[2:4] == ["encrypting", "Check that nothing needs the key"]
    assert {"changing_masters", "settling"} <= set(kinds(plan)[4:])
    only_reads = {"encryption_providers": ["identity", "secretbox"]}
    estate = encrypted.having("m1", **only_reads).having("m2", **only_reads, components={})
    assert against(Ground.KEY_IS_UNUSED, plan, estate.states) == ["m2", "m3"]


def test_the_former_endpoint_stays_until_every_kubelet_has_left_it(built):
    plan = built.setting(**EXTERNAL).plan()
    assert kinds(plan)[-3:-1] == ["Check that every node has left the former endpoint", "settling"]
    moved = {"kubelet.conf": {"server": f"https://{EXTERNAL['api_endpoint']}"}}
    states = {host: replace(state, credentials=moved) for host, state in built.states.items()}
    assert against(Ground.ENDPOINT_IS_LEFT, plan, states | {"w2": built.states["w2"]}) == ["w2"]
