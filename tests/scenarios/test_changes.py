"""Changes to a live cluster of three masters: what is refused, predicted and rolled back. In order."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from scenarios.harness import BUSYBOX, CONTROL_PLANE, eventually
from scenarios.saved_labs import installed
from scenarios.writes import Writes

MASTERS = ["m1", "m2", "m3"]
API_SERVER = "/etc/kubernetes/manifests/kube-apiserver.yaml"


@pytest.fixture(scope="module")
def lab():
    return installed(3, 1)


@pytest.fixture(scope="module")
def writes(lab):
    return Writes(lab, "w1")


def flags(lab, host, program):
    return lab.ssh(host, f"cat /proc/$(pidof {program})/cmdline")


def test_what_cannot_change_is_refused_by_name(lab):
    lab.edit("hosts.yml", lambda groups: groups["nodes"]["hosts"]["w1"].update(slipway_node_name="other"))
    run = lab.play(
        fails=True,
        slipway_service_cidr="10.100.0.0/16",
        slipway_pod_cidr="10.200.0.0/16",
        slipway_dns_domain="other.test",
    )
    lab.edit("hosts.yml", lambda groups: groups["nodes"]["hosts"]["w1"].pop("slipway_node_name"))
    assert "slipway_service_cidr is 10.100.0.0/16, but the cluster has 10.96.0.0/12" in run.text
    assert "slipway_pod_cidr is 10.200.0.0/16" in run.text
    assert "slipway_dns_domain is other.test" in run.text
    assert "w1: slipway_node_name other differs from w1" in run.text
    assert run.changed == 0


def test_invalid_kubelet_kube_proxy_and_dns_settings_are_rolled_back(lab):
    settings = lab.settings()
    # The kubelet finds this out only once it has read the machine.
    run = lab.play(
        fails=True, slipway_kubelet_config={**settings["slipway_kubelet_config"], "reservedSystemCPUs": "999"}
    )
    assert "reserved-cpus" in run.text.partition("The kubelet said")[2]
    assert "The old files are back, and kubelet ran again with them" in run.text
    run = lab.play(fails=True, slipway_kube_proxy_config={**settings["slipway_kube_proxy_config"], "mode": "nonsense"})
    assert "kube-proxy's old configuration is back" in run.text
    assert "nonsense" not in lab.kubectl("-n kube-system get configmap kube-proxy -o yaml")
    run = lab.play(fails=True, slipway_corefile=".:53 {\n  nonsense\n}")
    assert "Unknown directive 'nonsense'" in run.text
    assert "The old Corefile is back" in run.text
    assert lab.play().changed == 0


def test_coredns_is_installed_though_the_api_fails_kubeadm_at_first(lab):
    lab.kubectl("-n kube-system delete deployment/coredns configmap/coredns service/kube-dns")
    lab.kubectl("-n kube-system create quota closed --hard=services=0")
    eventually(lambda: lab.get("-n kube-system quota closed")["status"])

    def open_after_a_refusal():
        # kubeadm asks for the Service straight after the Deployment.
        eventually(lambda: lab.kubectl("-n kube-system get deployment coredns"))
        time.sleep(5)
        assert lab.get("-n kube-system services")["items"] == []
        lab.kubectl("-n kube-system delete quota closed")

    with ThreadPoolExecutor() as pool:
        opening = pool.submit(open_after_a_refusal)
        run = lab.play()
        opening.result()
    assert {action for _, action in run.actions} == {"install CoreDNS"}
    assert lab.play().changed == 0


def test_check_predicts_changed_settings_which_reach_every_component(lab, writes):
    settings = lab.settings()
    lab.set(
        slipway_api_server_args="--event-ttl=3h",
        slipway_audit_policy={"rules": [{"level": "Metadata", "nonResourceURLs": ["/version"]}]},
        slipway_kubelet_config={**settings["slipway_kubelet_config"], "maxPods": 77},
        slipway_kube_proxy_config={**settings["slipway_kube_proxy_config"], "metricsBindAddress": "127.0.0.1:10299"},
        slipway_kubeadm_patches=["kind: ClusterConfiguration\netcd: {local: {extraArgs: {snapshot-count: 5000}}}"],
    )
    run = lab.predicted()
    assert run.restarts == {
        ("w1", "kubelet"),
        *((host, name) for host in MASTERS for name in ("etcd", *CONTROL_PLANE, "kubelet")),
    }
    assert "+  - name: event-ttl" in run.diff
    for master in MASTERS:
        assert "--event-ttl=3h" in flags(lab, master, "kube-apiserver")
        assert "--snapshot-count=5000" in flags(lab, master, "etcd")
    lab.kubectl("get --raw /version --server https://127.0.0.1:6443")
    assert '"requestURI":"/version' in lab.ssh("m1", "tail -n 50 /var/log/kubernetes/audit/audit.log")
    eventually(lambda: {node["status"]["capacity"]["pods"] for node in lab.get("nodes")["items"]} == {"77"})
    assert "maxPods: 77" in lab.get("-n kube-system configmap kubelet-config")["data"]["kubelet"]
    assert "127.0.0.1:10299" in lab.ssh("w1", "ss -ltn")
    lab.assert_one_cluster(MASTERS, ["w1"])
    writes.check("restarting etcd, the API servers, the kubelets and kube-proxy")


def test_check_predicts_the_repair_of_hand_edits(lab):
    lab.ssh("m2", f"sed -i 's/--event-ttl=3h/--event-ttl=9h/' {API_SERVER}; rm /etc/kubernetes/pki/front-proxy-ca.key")
    lab.ssh("w1", "cat >> /etc/containerd/config.toml", '[debug]\nlevel = "debug"\n')
    lab.ssh("w1", "systemctl stop kubelet; rm /opt/cni/bin/ptp")
    lab.kubectl('-n kube-system patch configmap kubelet-config --patch \'{"data": {"kubelet": ""}}\'')
    run = lab.predicted()
    assert run.restarts == {*(("m2", pod) for pod in CONTROL_PLANE), ("w1", "containerd.service")}
    assert "-    - --event-ttl=9h" in run.diff
    assert '-level = "debug"' in run.diff
    assert "--event-ttl=3h" in flags(lab, "m2", "kube-apiserver")
    assert "maxPods: 77" in lab.get("-n kube-system configmap kubelet-config")["data"]["kubelet"]
    assert lab.play().changed == 0


def test_check_predicts_a_new_worker_under_limit_and_marks_converge(lab):
    lab.do("add", "w2")
    marks = {
        "slipway_node_labels": {"tier": "gold", "node-role.kubernetes.io/worker": ""},
        "slipway_node_taints": "dedicated=db:NoSchedule",
    }
    lab.edit("hosts.yml", lambda groups: groups["nodes"]["hosts"]["w2"].update(marks))
    actions = lab.predicted("--limit", "w2").actions
    assert {(host, action) for host, action in actions if host != "w2"} == {("m1", "mark w2")}
    lab.verify()
    lab.kubectl("label node w2 theirs=yes")
    lab.kubectl("taint node w2 theirs:PreferNoSchedule")
    lab.edit(
        "hosts.yml",
        lambda groups: groups["nodes"]["hosts"]["w2"].update(slipway_node_labels="tier=silver", slipway_node_taints=[]),
    )
    assert not lab.predicted().restarts
    node = lab.get("node w2")
    assert {
        key: value for key, value in node["metadata"]["labels"].items() if "kubernetes.io/" not in key or "role" in key
    } == {"tier": "silver", "theirs": "yes"}
    assert node["spec"]["taints"] == [{"key": "theirs", "effect": "PreferNoSchedule"}]


def test_a_worker_whose_join_fails_leaves_no_token_and_joins_next_time(lab):
    lab.do("wipe", "w2")
    patch = {"kind": "JoinConfiguration", "nodeRegistration": {"kubeletExtraArgs": {"no-such-flag": "1"}}}
    run = lab.play(
        "--limit",
        "w2",
        fails=True,
        slipway_kubeadm_patches=[*lab.settings()["slipway_kubeadm_patches"], patch],
        slipway_timeout=10,
    )
    assert "unknown flag: --no-such-flag" in run.text
    assert lab.get("secrets -A")["items"] == []
    assert "join the cluster" in lab.play().of("w2")


def test_a_removal_without_a_known_target_or_the_right_name_changes_nothing(lab):
    before = json.dumps([node["spec"] for node in lab.get("nodes")["items"]])
    for variables, words in (
        ({"slipway_confirm": "kubernetes"}, "slipway_remove is missing or empty"),
        ({"slipway_confirm": "kubernetes", "slipway_remove": []}, "slipway_remove is missing or empty"),
        ({"slipway_confirm": "kubernetes", "slipway_remvoe": "w2"}, "Did you mean slipway_remove?"),
        (
            {"slipway_confirm": "kubernetes", "slipway_remove": "w2,w9"},
            "slipway_remove w9 is neither a node of the cluster nor a host",
        ),
        ({"slipway_confirm": "kubernetes", "slipway_remove": "10.77.0.1"}, "slipway_remove 10.77.0.1 is neither"),
        ({"slipway_confirm": "kubernetes", "slipway_remove": MASTERS}, "would remove the last master"),
        ({"slipway_confirm": "yes", "slipway_remove": "w2"}, "slipway_confirm is yes, and must be the cluster's name"),
        ({"slipway_remove": "w2"}, "slipway_confirm is not set"),
    ):
        run = lab.play(playbook="playbooks/remove_node.yml", fails=True, **variables)
        assert words in run.text
        assert run.changed == 0
    assert (
        "slipway_confirm is prod" in lab.play(playbook="playbooks/reset.yml", fails=True, slipway_confirm="prod").text
    )
    assert json.dumps([node["spec"] for node in lab.get("nodes")["items"]]) == before
    lab.assert_one_cluster(MASTERS, ["w1", "w2"])


def test_a_blocking_budget_is_named_and_the_cordon_undone(lab):
    lab.kubectl(f"create deployment guarded --image={BUSYBOX} -- sleep 9999")
    lab.kubectl('patch deployment guarded --patch \'{"spec": {"template": {"spec": {"nodeName": "w2"}}}}\'')
    lab.ssh("m1", "kubectl rollout status deployment/guarded --timeout=90s")
    lab.kubectl("create poddisruptionbudget guard --selector=app=guarded --min-available=1")
    run = lab.remove("w2", fails=True, slipway_drain_timeout=8)
    assert "the disruption budget default/guard blocks the pod guarded-" in run.text
    assert not lab.get("node w2")["spec"].get("unschedulable")
    lab.kubectl("delete deployment guarded")


def test_a_blank_host_listed_first_never_founds_a_second_cluster(lab, writes):
    lab.do("add", "m4")
    lab.edit(
        "hosts.yml",
        lambda groups: groups["masters"].update(
            hosts={"m4": groups["masters"]["hosts"].pop("m4"), **groups["masters"]["hosts"]}
        ),
    )
    before = lab.disk("m4")
    for master in MASTERS:
        lab.edit(
            "hosts.yml", lambda groups, master=master: groups["masters"]["hosts"][master].update(ansible_port=2222)
        )
    for limit in ((), ("--limit", "m4")):
        assert "this master is unreachable" in lab.play(*limit, fails=True).text
    assert lab.disk("m4") == before
    for master in MASTERS:
        lab.edit("hosts.yml", lambda groups, master=master: groups["masters"]["hosts"][master].pop("ansible_port"))

    lab.do("stop", "w2")
    run = lab.play("--limit", "m4")
    assert "join the cluster" in run.of("m4")
    assert "w2: it is unreachable, so its balancer keeps the old masters" in run.text
    assert {tuple(lab.backends(host)) for host in (*MASTERS, "m4", "w1")} == {
        tuple(f"10.77.0.{n}" for n in range(11, 15))
    }
    assert "w2: it is unreachable, and is left as it is" in lab.play().text
    eventually(lambda: lab.assert_one_cluster([*MASTERS, "m4"], ["w1"]))
    writes.check("a fourth master joining")


def test_the_living_etcd_leader_and_a_dead_worker_are_removed(lab, writes):
    lab.unlist("w2")
    assert "The cluster has nodes that the inventory lacks: w2" in lab.play().text
    assert "w2" in lab.kubectl("get nodes")
    names = {member["ID"]: member["name"] for member in lab.etcdctl("member list")["members"]}
    leader = names[lab.etcdctl("endpoint status")[0]["Status"]["leader"]]
    staying = [master for master in (*MASTERS, "m4") if master != leader]
    run = lab.remove(f"{leader}, 10.77.0.102")
    assert {f"drain {leader}", f"remove etcd member {leader}", "delete node w2"} <= {
        action for _, action in run.actions
    }
    lab.assert_one_cluster(staying, ["w1"])
    assert "w2" not in lab.kubectl("get nodes", staying[0])
    assert lab.ssh(leader, "ls -d /etc/kubernetes /var/lib/etcd /var/lib/slipway", check=False) == ""
    writes.check("removing the etcd leader", staying[0])
