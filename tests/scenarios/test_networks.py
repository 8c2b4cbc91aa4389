"""A cluster's life on Calico's and on Flannel's own pods. The tests run in order, once for each network."""

import json
import re
from pathlib import Path

import pytest
from scenarios import pod_network
from scenarios.harness import Lab, eventually
from scenarios.pod_network import DUAL_STACK, answers, pod_ips, traces
from scenarios.writes import Writes
from slipway_lab import brought

MASTERS = ["m1", "m2", "m3"]
HOSTS = [*MASTERS, "w1", "w2"]
# The tunnel's port, the agent's own, and its pods.
FACTS = {"calico": (4789, 9099, "k8s-app=calico-node"), "flannel": (8472, 8081, "app=flannel")}
PROVED = "nodes are Ready, and DNS answers. Pod traffic passes between every pair of nodes."
STATUS = "playbooks/status.yml"


def policy(namespace):
    metadata = {"name": "shut", "namespace": namespace}
    spec = {"podSelector": {}, "policyTypes": ["Ingress"]}
    return json.dumps(
        {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata, "spec": spec}
    )


@pytest.fixture(scope="module", params=FACTS)
def cni(request):
    pod_network.needs(*FACTS)
    return request.param


@pytest.fixture(scope="module")
def lab(cni, tmp_path_factory):
    made = Lab(3, 2, "1.33", "--cni", cni)
    made.set(slipway_backup_file=str(tmp_path_factory.mktemp("backups") / "cluster.backup"))
    # As on a host that learns its way out over BGP.
    made.ssh("w1", "ip route replace default via 10.77.0.1 proto bird")
    return made


@pytest.fixture(scope="module")
def blank(lab):
    return {host: traces(lab, host) for host in HOSTS}


def test_it_installs_and_a_second_run_changes_nothing(lab, cni, blank):
    assert lab.settings().get("slipway_cni", "calico") == cni
    assert f"5 of 5 {PROVED}" in lab.predicted().text
    lab.assert_one_cluster(MASTERS, ["w1", "w2"])
    before = lab.kubectl("get pods -A -o name")
    assert "slipway-probe" not in before
    again = lab.play()
    assert (again.changed, PROVED in again.text, lab.kubectl("get pods -A -o name")) == (0, True, before)


def test_pods_reach_pods_and_services_by_name_with_full_packets(lab):
    lab.verify()
    pod_network.assert_full_packets_pass(lab, "w1", "w2", 1450)
    pod_network.serve(lab, "w1")
    lab.start_pod("client", "m2")
    eventually(lambda: answers(lab, "client", "web") and answers(lab, "client", pod_ips(lab, "web")[0]), 20)


def test_a_machine_outside_reaches_a_node_port_but_no_inner_port(lab):
    lab.kubectl("expose pod web --name=outside --type=NodePort --port=80")
    node_port = lab.get("service outside")["spec"]["ports"][0]["nodePort"]
    for host in ("w1", "m2"):
        eventually(lambda host=host: lab.answers("controller", host, node_port), 30)
    assert [port for port in (2379, 6443, 10250) if lab.answers("controller", "m2", port)] == [6443]


def test_a_network_policy_blocks_and_does_not_fail_a_run(lab, cni):
    if cni != "calico":
        pytest.skip("Flannel has no policies")
    [web] = pod_ips(lab, "web")
    for namespace in ("default", "kube-system"):
        lab.kubectl("apply -f -", stdin=policy(namespace))
    eventually(lambda: not answers(lab, "client", web), 20)
    run = lab.play()
    assert "between every pair of nodes. DNS was not checked on m1" in run.text
    assert "DNS answers" not in run.text
    lab.kubectl("delete networkpolicy --all -A")
    eventually(lambda: answers(lab, "client", web), 20)


def test_a_blocked_port_fails_each_run_and_names_the_pair(lab, cni):
    rule = f"PREROUTING -t raw -s 10.77.0.101 -p udp --dport {FACTS[cni][0]} -j DROP"
    lab.ssh("m3", f"iptables -I {rule}")
    for _ in range(2):
        run = lab.play(fails=True, slipway_timeout=20)
        assert {pair for pair, _ in pod_network.silent_pairs(run.text)} == {"m3 and w1"}
        assert f"{cni} needs {FACTS[cni][0]}/udp open between them" in run.text
    lab.ssh("m3", f"iptables -D {rule}")


def test_an_agent_that_cannot_start_is_seen_though_its_node_is_ready(lab, cni):
    _, port, selector = FACTS[cni]
    squat = f"until python3 -m http.server {port} --bind :: --directory /var/empty; do sleep 0.1; done"
    lab.ssh("w2", f"systemd-run --unit=squatter sh -c '{squat}'")
    lab.kubectl(f"delete pod -A -l {selector} --field-selector spec.nodeName=w2")
    eventually(lambda: "python3" in lab.ssh("w2", f"ss -tlnp sport = {port}"), 40)
    assert re.search(r"for the pod network: on w2, \S+ is not ready", lab.play(fails=True, slipway_timeout=25).text)
    assert "The pod network is unhealthy (on w2" in lab.play(playbook=STATUS, fails=True).text
    assert "The pod network is unhealthy: on w2" in lab.play(playbook="playbooks/upgrade.yml", fails=True).text
    assert "w2" in lab.ready_nodes()
    lab.ssh("w2", "systemctl stop squatter")
    lab.kubectl(f"delete pod -A -l {selector} --field-selector spec.nodeName=w2")
    assert PROVED in lab.play().text


def test_it_comes_back_after_a_power_cut(lab):
    for command in ("stop", "start"):
        for host in HOSTS:
            lab.do(command, host)
    lab.verify()
    run = lab.play()
    assert (run.changed, PROVED in run.text) == (0, True)
    lab.ssh("w1", "ip route replace default via 10.77.0.1 proto bird")


def test_a_node_is_added_and_another_removed(lab, cni, blank):
    lab.do("add", "w3")
    assert f"6 of 6 {PROVED}" in lab.predicted().text
    lab.remove("w2")
    lab.unlist("w2")
    assert traces(lab, "w2") == blank["w2"]
    if cni == "calico":
        eventually(lambda: "w2-" not in lab.kubectl("get blockaffinities.crd.projectcalico.org"), 180)
    lab.verify()


def test_it_is_upgraded_with_etcd_and_restored(lab):
    def etcd():
        return {each["Status"]["version"][:3] for each in lab.etcdctl("endpoint status --cluster")}

    assert etcd() == {"3.5"}
    writes = Writes(lab, "w1")
    lab.set(**lab.of_version("1.34.3"))
    assert PROVED in lab.predicted(playbook="playbooks/upgrade.yml").text
    writes.check("an upgrade")
    writes.stop()
    assert etcd() == {"3.6" if brought.of_minor("etcd", "3.6") else "3.5"}
    lab.verify()

    lab.set(slipway_backup_file=lab.settings()["slipway_backup_file"] + ".new")
    lab.kubectl("create configmap before")
    lab.play(playbook="playbooks/backup.yml")
    lab.kubectl("create configmap afterwards")
    assert PROVED in lab.play(playbook="playbooks/restore.yml", slipway_confirm="kubernetes").text
    assert {"before", "afterwards"} & set(lab.kubectl("get configmaps").split()) == {"before"}
    lab.assert_one_cluster(MASTERS, ["w1", "w3"])
    lab.verify()
    assert lab.play().changed == 0
    lab.play(playbook=STATUS)


def test_a_reset_leaves_nothing_but_the_hosts_own_routes(lab, blank):
    ports = {"spec": {"nodeName": "w1", "containers": [{"name": "a", "image": "lab.test/busybox:1"}]}}
    ports["spec"]["containers"][0] |= {"args": ["sleep", "9999"], "ports": [{"containerPort": 80, "hostPort": 8088}]}
    lab.kubectl("apply -f -", stdin=json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, **ports}))
    eventually(lambda: "CNI-DN-" in lab.ssh("w1", "iptables-save"), 30)
    assert "could not remove" not in lab.predicted(playbook="playbooks/reset.yml", slipway_confirm="kubernetes").text
    for host in ("m1", "w1"):
        assert traces(lab, host) == blank[host]


def test_the_other_network_follows_in_dual_stack(lab, cni):
    other = next(name for name in FACTS if name != cni)
    for host in ("m2", "m3"):
        lab.unlist(host)
    # The kernel lists the newest address first, and that is not the node's.
    lab.ssh("w1", "ip address add fd00:77::f1/64 dev eth0 nodad")
    lab.edit("hosts.yml", lambda groups: groups["nodes"]["hosts"]["w1"].update(slipway_node_ip="fd00:77::101"))
    lab.set(slipway_cni=other, **DUAL_STACK)
    assert f"3 of 3 {PROVED}" in lab.play().text
    note = {"calico": "projectcalico.org/IPv6Address", "flannel": "flannel.alpha.coreos.com/public-ipv6"}[other]
    assert lab.get("node w1")["metadata"]["annotations"][note].split("/")[0] == "fd00:77::101"
    pod_network.assert_full_packets_pass(lab, "w1", "w3", 1430)
    pod_network.serve(lab, "w1")
    lab.start_pod("client", "w3")
    addresses = lab.get("service web")["spec"]["clusterIPs"]
    assert len(addresses) == 2
    eventually(lambda: all(answers(lab, "client", each) for each in addresses), 20)
    assert lab.play().changed == 0


def test_the_log_of_a_crashing_init_container_is_shown(tmp_path):
    """As Calico's do on a processor that is too old. The node then never gets Ready."""
    pod_network.needs("flannel")
    lab = Lab(1, 0, "1.33", "--cni", "flannel")
    [manifest] = Path(lab.settings()["slipway_bundle"]).glob("**/*flannel*.y*ml")
    broken = tmp_path / "flannel.yml"
    broken.write_text(manifest.read_text().replace("- /etc/kube-flannel/cni-conf.json", "- /no/such/file"))
    run = lab.play(fails=True, slipway_cni_source=str(broken), slipway_timeout=45)
    assert re.search(r"for the nodes to be Ready.* kube-flannel-ds-\w+ said: .*/no/such/file", run.text)
