"""Encryption at rest, Pod Security, OIDC and the cloud, as the plan sees them."""

from dataclasses import replace

import yaml

from plugins.module_utils.shared import layout
from unit import builders
from unit.estate import CONTROL_PLANE, order, wiped

KEY = f"{layout.KUBERNETES_DIR}/{layout.ENCRYPTION}"


def flags(estate):
    return {each["name"]: each["value"] for each in estate.context("m1").documents.cluster["apiServer"]["extraArgs"]}


def test_a_new_cluster_encrypts_and_only_masters_get_the_key(blank):
    assert flags(blank)["encryption-provider-config"] == KEY
    assert {host: blank.written(host).get(KEY, "absent") for host in ("m1", "m3", "w1")} == {
        "m1": None,
        "m3": None,
        "w1": "absent",
    }


def test_a_cluster_from_before_the_setting_stays_as_it_is(blank):
    old = (
        blank.setting(encrypt_secrets=False, profile="none", graceful_shutdown=False).applied().but(common=blank.common)
    )
    for host, state in old.states.items():
        kept = {name: value for name, value in state.record.fixed.items() if name in ("version", "cni")}
        old = old.having(host, record=replace(state.record, fixed=kept))
    assert old.plays() == {}
    assert KEY not in wiped(old, "m2").written("m2")
    assert "profiling" not in wiped(old, "m2").written("m2")[layout.KUBEADM_CONFIG]
    assert order(old.setting(profile="cis").plan())["encrypting"] == ["m1", "m2", "m3"]


def test_the_users_admission_plugins_and_flags_go_with_the_profiles():
    given = {
        "enable-admission-plugins": "AlwaysPullImages",
        "disable-admission-plugins": "DenyServiceExternalIPs",
        "profiling": True,
    }
    made = builders.documents(profile="cis", api_server_args=given).cluster["apiServer"]["extraArgs"]
    found = {arg["name"]: arg["value"] for arg in made}
    assert (found["enable-admission-plugins"], found["profiling"]) == (
        "NodeRestriction,EventRateLimit,AlwaysPullImages",
        "true",
    )


def test_a_lost_key_comes_from_another_master_and_is_never_made_anew(built):
    def without_key(estate, host):
        held = estate.states[host].authorities
        return estate.having(host, authorities={name: held[name] for name in held if name != layout.ENCRYPTION})

    estate = without_key(built, "m1")
    assert (estate.plan().cluster.ca_holder, list(estate.written("m1"))) == ("m2", [KEY])
    assert "never made anew" in without_key(without_key(estate, "m2"), "m3").problem()


def test_pod_security_restarts_the_api_servers_and_leaves_nothing_behind(built):
    estate = built.setting(pod_security="Baseline", pod_security_warn="restricted", pod_security_exempt="ci, storage")
    path = flags(estate)["admission-control-config-file"]
    configuration = yaml.safe_load(estate.written("m1")[path])["plugins"][0]["configuration"]
    assert configuration["defaults"] == {"enforce": "baseline", "warn": "restricted", "audit": "restricted"}
    assert configuration["exemptions"] == {"namespaces": ["ci", "kube-system", "storage"]}
    assert estate.restarts() == dict.fromkeys(built.masters, CONTROL_PLANE)
    assert f"remove {path}" in map(str, estate.applied().but(common=built.common).changes("m1"))


def test_an_issuer_is_kept_to_the_letter_and_its_groups_are_set_apart(blank):
    estate = blank.setting(oidc_issuer_url="https://Login.example/a/", oidc_client_id=42)
    assert {name: value for name, value in flags(estate).items() if name.startswith("oidc")} == {
        "oidc-issuer-url": "https://Login.example/a/",
        "oidc-client-id": "42",
        "oidc-username-claim": "email",
        "oidc-groups-claim": "groups",
        "oidc-groups-prefix": "oidc:",
    }
    assert "oidc-groups-prefix" not in flags(estate.setting(oidc_groups_prefix="-"))


def test_a_cloud_is_external_to_kubelets_and_unknown_to_the_api_server(blank):
    estate = blank.setting(cloud_provider="AWS")
    made, external = estate.context("w1").documents, {"name": "cloud-provider", "value": "external"}
    assert external in made.join["nodeRegistration"]["kubeletExtraArgs"]
    assert external in made.init["nodeRegistration"]["kubeletExtraArgs"]
    assert external in made.cluster["controllerManager"]["extraArgs"]
    assert "cloud-provider" not in flags(estate)


def test_without_kube_proxy_none_is_stored(blank):
    stored = blank.setting(kube_proxy_mode="none").plan().cluster_changes["stored"]
    assert [each.subject for each in stored] == ["kubeadm-config", "kubelet-config", "firewall", "network"]


def test_an_earlier_runtime_s_data_is_not_taken_over(blank):
    assert (
        "w1: /var/lib/containerd holds an earlier runtime's data" in blank.having("w1", containerd_data=True).problem()
    )
