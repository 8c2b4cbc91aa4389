"""Clusters with short-lived certificates, on which no playbook runs. Each test waits for several lifetimes."""

import json
import time
from datetime import UTC, datetime

from scenarios import foreign, pod_network
from scenarios.harness import BUSYBOX, Lab, eventually
from scenarios.writes import Writes

LIFETIME = 300
SHORT = {"slipway_cert_lifetime": f"{LIFETIME}s"}
LEAVES = "find /etc/kubernetes/pki -name '*.crt' -not -name '*ca.crt'"


def ends(lab, host):
    """By the file of each certificate."""
    listed = lab.ssh(host, f"for file in $({LEAVES}); do echo $file $(openssl x509 -noout -enddate -in $file); done")
    rows = (line.partition(" notAfter=") for line in listed.splitlines())
    return {
        file: datetime.strptime(end, "%b %d %H:%M:%S %Y GMT").replace(tzinfo=UTC).timestamp() for file, _, end in rows
    }


def outlive(lab, hosts, lifetimes):
    """At no time has a certificate ended, or been given a longer life."""
    until = time.time() + lifetimes * LIFETIME
    while time.time() < until:
        for host in hosts:
            left = {file: round(end - time.time()) for file, end in ends(lab, host).items()}
            assert left
            assert all(0 < seconds <= LIFETIME for seconds in left.values()), lab.ssh(
                host, f"echo {left}; journalctl -u slipway-renew -n 40"
            )
        time.sleep(10)


def restart(lab, hosts):
    """Connections outlive their certificates, and would hide one that is wrong."""
    for host in hosts:
        lab.do("stop", host)
    for host in hosts:
        lab.do("start", host)


def assert_gives_logs(lab, pods):
    for pod in pods:
        eventually(lambda pod=pod: lab.kubectl(f"logs {pod}") == "", 120)


def test_three_masters_and_a_worker_outlive_three_lifetimes_and_then_one_with_a_master_down():
    lab, hosts = Lab(3, 1), ["m1", "m2", "m3", "w1"]
    lab.set(**SHORT)
    lab.play()
    for host in ("w1", "m2"):
        lab.start_pod(f"on-{host}", host)
    container, writes = lab.ssh("w1", "pgrep -f 'sleep 9999$'"), Writes(lab, "w1")
    outlive(lab, hosts, 3)
    writes.check("three lifetimes", longest=30)
    writes.stop()
    assert_gives_logs(lab, ["on-w1", "on-m2"])
    assert lab.ssh("w1", "pgrep -f 'sleep 9999$'") == container
    thief = "--as=system:node:m2 --as-group=system:nodes"
    assert lab.kubectl(f"-n kube-system auth can-i get secret/slipway-kubelet-w1 {thief}", check=False).startswith("no")

    lab.do("stop", "m3")
    outlive(lab, ["m1", "m2", "w1"], 1.2)
    assert_gives_logs(lab, ["on-w1", "on-m2"])
    assert "The API server and etcd are not restarted" in lab.ssh("m1", "journalctl -u slipway-renew")
    # The scheduler and the controller manager still work.
    lab.kubectl(f"create deployment later --image={BUSYBOX} -- /bin/sleep 9999")
    eventually(lambda: lab.get("deployment later")["status"].get("readyReplicas") == 1)


def test_etcd_apart_the_registry_and_a_kubelet_that_asks_for_its_own_outlive_two():
    lab, hosts = Lab(1, 1), ["m1", "e1"]
    lab.do("add", "e1")
    signing = {"kind": "ClusterConfiguration", "controllerManager": {"extraArgs": {"cluster-signing-duration": "5m"}}}
    lab.set(**SHORT, slipway_embedded_registry=True, slipway_kubeadm_patches=signing)
    asking = {"slipway_node_kubelet_config": {"serverTLSBootstrap": True}}
    lab.edit("hosts.yml", lambda groups: groups["nodes"]["hosts"]["w1"].update(asking))
    lab.play()
    assert {"/etc/kubernetes/pki/registry.crt", "/etc/kubernetes/pki/apiserver-etcd-client.crt"} <= set(ends(lab, "m1"))
    outlive(lab, hosts, 2)
    restart(lab, [*hosts, "w1"])
    eventually(lambda: lab.ready_nodes() == ["m1", "w1"], 180)
    lab.start_pod("pulled", "w1")
    assert_gives_logs(lab, ["pulled"])
    assert "Approved the request" in lab.ssh("m1", "journalctl -u slipway-renew")


def test_masters_take_turns_without_writing_to_someone_elses_etcd():
    def pem(name):
        return lab.ssh("m1", f"cat /etc/kubernetes/pki/{name}") + "\n"

    lab = Lab(1, 0)
    lab.do("add", "e1")
    lab.set(slipway_firewall="leave", slipway_renew_schedule="never")
    lab.play()
    given = {
        "slipway_etcd_endpoints": [f"https://{foreign.address('e1')}:2379"],
        "slipway_etcd_ca": pem("etcd/ca.crt"),
        "slipway_etcd_cert": pem("apiserver-etcd-client.crt"),
        "slipway_etcd_key": pem("apiserver-etcd-client.key"),
    }
    lab.do("wipe", "m1")
    lab.do("add", "m2")
    lab.unlist("e1")
    lab.set(**given, **SHORT, slipway_api_server_args={"etcd-prefix": "/second"}, slipway_renew_schedule=None)
    lab.play()
    first = ends(lab, "m1")["/etc/kubernetes/pki/apiserver.crt"]
    time.sleep(max(0, first - time.time()))
    for host in ("m1", "m2"):
        assert ends(lab, host)["/etc/kubernetes/pki/apiserver.crt"] > time.time()
    assert "leaseDurationSeconds" in eventually(lambda: lab.get("-n kube-system lease slipway-renew"))["spec"]
    assert "count" not in lab.etcdctl("get /slipway/renewal", "e1")


def test_metrics_server_outlives_its_certificate():
    def sampled_since(moment):
        nodes = json.loads(lab.kubectl("get --raw /apis/metrics.k8s.io/v1beta1/nodes"))["items"]
        return [node["timestamp"] > moment for node in nodes] == [True, True]

    pod_network.needs("metrics-server")
    lab = Lab(1, 1)
    lab.set(**SHORT, slipway_addons=["metrics-server"])
    lab.play()
    outlive(lab, ["m1", "w1"], 1)
    now = lab.ssh("m1", "date -u +%FT%TZ")
    # Its connection to metrics-server would outlive a certificate that has ended.
    lab.ssh("m1", "kill -KILL $(pidof kube-apiserver)")
    eventually(lambda: sampled_since(now), 180)
