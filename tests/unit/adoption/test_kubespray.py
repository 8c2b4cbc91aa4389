"""A cluster that kubespray 2.31.0 built on the lab: 3 + 1, with etcd as a service, nginx, encryption and auditing.

kubespray.json has what `observe` and adopt's survey read of each host, but for a shorter audit policy.
"""

import json
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pytest
import yaml

from plugins.module_utils.shared import layout, state
from plugins.plugin_utils import operations
from plugins.plugin_utils.base import problems
from plugins.plugin_utils.planning.plan import Inputs
from unit import builders
from unit.estate import arguments
from unit.operations.test_upgrading import artifacts

MASTERS = ("m1", "m2", "m3")
GROUPS = {"kube_control_plane": MASTERS, "kube_node": ("w1",), "etcd": MASTERS}


@pytest.fixture
def recorded():
    return json.loads(Path(__file__).with_name("kubespray.json").read_text())


def inputs(recorded, groups=GROUPS, **given):
    hosts = recorded["hosts"]
    return Inputs(
        builders.spec(groups=groups, given=dict.fromkeys(hosts, builders.variables(**given))),
        {name: state.from_observation(host["state"] | {"time": 0}, 0, 0) for name, host in hosts.items()},
        {},
        replace(artifacts("1.33.4", etcd="3.5.32-0"), cni="none"),
        datetime.fromisoformat(recorded["observed"]),
        surveys={name: host["survey"] for name, host in hosts.items()},
    )


def adoption(recorded, **options):
    plan = operations.named("adopt").plan(inputs(recorded, **options))
    assert problems.sentences(plan.findings, fatal=True) == []
    return plan, yaml.safe_load(plan.text)


def test_site_refuses_it_and_points_to_adopt(recorded):
    refusals = problems.sentences(operations.named("site").plan(inputs(recorded)).findings, fatal=True)
    assert any("adopt.yml" in refusal for refusal in refusals)


def test_its_settings_keep_it_as_it_is(recorded):
    plan, settings = adoption(recorded)
    assert "It would restart nothing." in plan.report
    assert [settings[f"slipway_{name}"] for name in ("cluster_name", "pod_cidr", "service_cidr", "coredns")] == [
        "cluster.local",
        "10.233.64.0/18",
        "10.233.0.0/18",
        False,
    ]
    assert settings["slipway_api_server_args"]["max-requests-inflight"] == "500"
    assert settings["slipway_api_server_args"]["audit-policy-file"] in settings["slipway_master_files"]
    assert "/etc/kubernetes/ssl" not in plan.text


def test_its_etcd_keeps_its_ca_and_its_service(recorded):
    plan, _ = adoption(recorded, confirm="cluster.local")
    [(sources,)] = arguments(plan, "Fetch the CA keys of m1")
    assert sources[layout.ETCD_CA_KEY] == "/etc/ssl/etcd/ssl/ca-key.pem"
    assert plan.hosts["m2"].details.request["adopted"]["units"] == [layout.KUBELET_UNIT, layout.ETCD_UNIT]
    assert plan.hosts["m2"].details.copies["pki/etcd/peer.key"] == "/etc/ssl/etcd/ssl/member-m2-key.pem"


def test_without_its_cas_key_its_etcd_is_someone_elses(recorded):
    for host in recorded["hosts"].values():
        host["survey"]["etcd_ca_key"] = ""
    plan, settings = adoption(recorded)
    assert len(settings["slipway_etcd_endpoints"]) == 3
    assert "It would restart nothing." in plan.report


def test_ipvs_and_node_local_dns_are_kept(recorded):
    """kubespray's defaults, which the lab's kernel cannot run."""
    for host in recorded["hosts"].values():
        survey = host["survey"]
        survey["kubelet_config"] = survey["kubelet_config"].replace("10.233.0.3", "169.254.25.10")
        host["state"] |= {"modules": [*host["state"]["modules"], "ip_vs"], "absent_modules": []}
        if survey["answers"]:
            proxy = survey["answers"]["kube_proxy"]
            proxy["config.conf"] = proxy["config.conf"].replace("mode: iptables", "mode: ipvs")
    plan, settings = adoption(recorded)
    assert settings["slipway_kube_proxy_mode"] == "ipvs"
    assert settings["slipway_kubelet_config"]["clusterDNS"] == ["169.254.25.10"]
    assert "It would restart nothing." in plan.report
    assert "IPVS mode is deprecated upstream" in " ".join(plan.report)


def with_kube_vip(recorded, **variables):
    variables = {"address": "10.77.0.250", "cp_enable": "true", "vip_arp": "true"} | variables
    for master in MASTERS:
        found = {"manifest": f"{layout.MANIFESTS_DIR}/kube-vip.yml", "pod": "kube-vip", "variables": variables}
        recorded["hosts"][master]["state"]["kube_vip"] = found
    return recorded


def test_the_address_of_kube_vip_becomes_the_floating_address(recorded):
    plan, settings = adoption(with_kube_vip(recorded))
    assert settings["slipway_floating_address"] == "10.77.0.250"
    assert "site.yml takes 10.77.0.250 over from kube-vip" in " ".join(plan.report)


def test_a_kube_vip_that_serves_services_stays(recorded):
    plan, settings = adoption(with_kube_vip(recorded, svc_enable="true"))
    assert "slipway_floating_address" not in settings
    assert "kube-vip stays yours, for it also gives Services their addresses" in " ".join(plan.report)
