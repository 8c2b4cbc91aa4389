"""Three masters and two workers, from blank hosts to the loss of each master. The tests run in order."""

import json
import subprocess
import sys
import time

import pytest
from scenarios.harness import BUSYBOX, LAB, Lab, eventually

# With one worker, a pod of CoreDNS runs on a master, and queries are lost with that master.
MASTERS, WORKERS = ["m1", "m2", "m3"], ["w1", "w2"]
HOSTS = MASTERS + WORKERS


@pytest.fixture(scope="module")
def lab():
    return Lab(3, 2)


def test_all_problems_are_reported_together_and_nothing_changes(lab):
    lab.ssh("m2", "systemd-run --unit=squatter python3 -m http.server 2379")
    lab.ssh("m3", "nft add table inet test; nft 'add chain inet test in { type filter hook input priority 0; }'")
    lab.ssh("m3", "nft add rule inet test in tcp dport 2380 drop")
    before = [lab.disk(host) for host in HOSTS]
    run = lab.play(fails=True, slipway_pod_cidr="10.77.0.0/16", slipway_dns_domian="example.test")
    assert "slipway_dns_domian is not a setting. Did you mean slipway_dns_domain?" in run.text
    assert "w1: slipway_node_ip 10.77.0.101 lies inside slipway_pod_cidr 10.77.0.0/16" in run.text
    assert "m2: port 2379 is in use by python3" in run.text
    assert "m1, m2: it cannot reach m3 at 10.77.0.13 on TCP port 2380" in run.text
    assert [lab.disk(host) for host in HOSTS] == before
    lab.ssh("m2", "systemctl stop squatter")
    lab.ssh("m3", "nft delete table inet test")


def test_no_cluster_is_founded_while_a_master_is_silent(lab, tmp_path):
    lab.do("stop", "m3")
    run = lab.play("--limit", "m1,w1", fails=True)
    lab.do("start", "m3")
    assert "m3: this master is unreachable" in run.text
    assert run.changed == 0
    failing = {"hosts": "masters", "gather_facts": False, "tasks": [{"assert": {"that": "inventory_hostname != 'm2'"}}]}
    (tmp_path / "mine.yml").write_text(json.dumps([failing, {"import_playbook": "slipway.kubernetes.site"}]))
    assert (
        "m2: this master is unreachable (it failed earlier" in lab.play(playbook=tmp_path / "mine.yml", fails=True).text
    )


def test_it_installs_once_those_problems_are_gone(lab):
    lab.play()
    lab.assert_one_cluster(MASTERS, WORKERS)
    dns_pods = lab.get("pods -n kube-system -l k8s-app=kube-dns")["items"]
    assert sorted(pod["spec"]["nodeName"] for pod in dns_pods) == WORKERS


def test_systemd_has_read_every_unit_and_no_credential_of_a_join_stays(lab):
    for host in HOSTS:
        assert "=yes" not in lab.ssh(host, "systemctl show -p NeedDaemonReload kubelet containerd 'slipway-*'")
        assert "bootstrap" not in lab.ssh(host, "ls /etc/kubernetes")


def test_the_audit_log_has_who_changed_a_secret_but_not_its_content(lab):
    lab.kubectl("create secret generic audited --from-literal=word=hunter2")
    lines = [
        line
        for host in MASTERS
        for line in lab.ssh(host, "grep audited /var/log/kubernetes/audit/audit.log", check=False).splitlines()
    ]
    event = next(json.loads(line) for line in lines if '"verb":"create"' in line)
    assert event["user"]["username"] == "kubernetes-admin"
    assert "requestObject" not in event


def test_traffic_that_leaves_the_cluster_is_masqueraded(lab):
    lab.start_pod("asker", "w1")
    listen = "import socket; s = socket.create_server(('10.77.0.1', 8099)); s.settimeout(30); print(s.accept()[1][0])"
    with subprocess.Popen([LAB, "run", sys.executable, "-c", listen], stdout=subprocess.PIPE, text=True) as outside:
        eventually(
            lambda: (
                lab.kubectl("exec asker -- nc -w 2 10.77.0.1 8099", check=False) == "" and outside.poll() is not None
            ),
            30,
        )
        assert outside.stdout.read().strip() == "10.77.0.101"


def test_the_kubeconfig_works_from_the_controller(lab, tmp_path):
    config = tmp_path / "my cluster.conf"
    assert lab.play(slipway_kubeconfig_file=str(config)).changed == 1
    programs = subprocess.check_output([LAB, "programs"], text=True).strip()
    listed = subprocess.check_output(
        [LAB, "run", f"{programs}/kubectl", "--kubeconfig", config, "get", "nodes", "-o", "name"], text=True
    )
    assert listed.split() == [f"node/{host}" for host in HOSTS]
    assert config.stat().st_mode & 0o777 == 0o600
    assert lab.play(slipway_kubeconfig_file=str(config)).changed == 0
    config.write_text("server: another\n")
    assert "is not a kubeconfig of this cluster alone" in lab.play(fails=True, slipway_kubeconfig_file=str(config)).text


@pytest.fixture(params=MASTERS)
def lost(lab, request):
    lab.do("stop", request.param)
    yield request.param
    lab.do("start", request.param)
    eventually(lambda: lab.kubectl("get --raw /readyz --server https://127.0.0.1:6443", request.param))
    eventually(lambda: lab.ready_nodes(request.param) == HOSTS)


def test_the_cluster_works_with_any_one_master_off(lab, lost):
    other = next(master for master in MASTERS if master != lost)
    ask = "nslookup kubernetes.default.svc.cluster.local | grep -A1 ^Name"
    eventually(lambda: lab.kubectl(f"create deployment without-{lost} --image={BUSYBOX} -- sleep 9999", other), 30)
    # A kubelet that lost the API would be marked within a heartbeat of the dead master. That takes 50 s from the
    # election of a new controller manager, if the dead master had the old one.
    began = last_ready = time.monotonic()
    ready = HOSTS
    while lost in ready or time.monotonic() < last_ready + 15:
        ready = eventually(lambda: lab.ready_nodes(other), 15)
        assert set(HOSTS) - {lost} <= set(ready)
        # HAProxy may strand a connection to the API (docs/configure/load-balancers.md). DNS gets no second try.
        assert "10.96.0.1" in eventually(lambda: lab.kubectl(f"exec asker -- sh -c '{ask}; echo asked'", other), 30)
        if lost in ready:
            last_ready = time.monotonic()
            assert last_ready < began + 120
    lab.ssh(other, f"kubectl rollout status deployment/without-{lost} --timeout=60s")
