"""What `status` and the summaries say of a cluster that is not as the API last heard. The tests run in order."""

import re

import pytest
from scenarios import charts, planted, pod_network
from scenarios.harness import Lab, eventually

UPGRADE = "playbooks/upgrade.yml"


@pytest.fixture(scope="module")
def lab():
    return Lab(1, 2, "1.33.4")


def node(report, host):
    return next(each for each in report["nodes"] if each["host"] == host)


def wait_until_healthy(lab):
    eventually(lambda: lab.status(fails=None)["healthy"])


def test_the_screen_is_in_a_users_words_and_says_what_a_long_step_waits_for(lab, tmp_path):
    chart = {"name": "shop", "chart": str(charts.shop(tmp_path)), "values": {"migration": "sleep 25"}, "wait": False}
    lab.set(slipway_addons=[chart])
    run = lab.play()
    assert re.search(r"m1 init master m1 .* apply the pod network.* label and taint m1", run.text)
    assert [words for words in ("found master", "mark m1", "store network") if words in run.text] == []
    progress = re.findall(r"(?m)^\w+: (.*) \(\d+ s\)$", run.output)
    assert [line for line in progress if "helm" in line and "shop" in line]
    assert [line for line in progress if line == "working"] == []
    lab.set(slipway_addons=[{"name": "shop", "state": "absent"}])
    lab.play(slipway_confirm="kubernetes")
    lab.set(slipway_host_settings={"w1": {"slipway_node_kubelet_config": {"maxPods": 99}}})
    assert re.search(r"w1: write /\S+, .*restart kubelet", lab.play(playbook="playbooks/status.yml").text)
    lab.set(slipway_host_settings=None)


def test_a_host_whose_sudo_fails_is_not_called_unreachable(lab):
    report = lab.doctor(fails=True, ansible_user="ops", ansible_become_exe="false")
    assert {finding["kind"] for finding in report["findings"]} == {"failed_call"}


def test_disk_pressure_is_named_with_its_evictions(lab):
    lab.start_pod("victim", "w2")
    pressed = {"evictionHard": {"nodefs.available": "99.9%"}, "evictionPressureTransitionPeriod": "1s"}
    lab.set(slipway_host_settings={"w2": {"slipway_node_kubelet_config": pressed}})
    lab.play(fails=None)
    eventually(lambda: lab.get("pod victim")["status"].get("reason") == "Evicted")
    report = lab.status(fails=True)
    assert re.match(r"w2: its Node has DiskPressure \(.*of its pods were evicted", report["problems"][0])
    assert node(report, "w2")["conditions"] == ["DiskPressure"]
    assert lab.doctor(fails=True)["findings"][0]["cause"] == "its Node has DiskPressure"
    assert "w2 has DiskPressure" in lab.play().text
    lab.set(slipway_host_settings=None)
    lab.play()
    wait_until_healthy(lab)


def test_a_crashing_runtime_is_named_at_once(lab):
    lab.ssh("w2", planted.BREAK_CONTAINERD[0])
    report = lab.status(fails=True)
    assert report["problems"][0].startswith("w2: containerd.service keeps exiting")
    assert ("oom_score = = 1" in report["problems"][0], node(report, "w2")["ready"]) == (True, False)
    lab.play()
    wait_until_healthy(lab)


def test_a_stopped_kubelet_is_named_and_no_port_is_blamed(lab):
    lab.ssh("w1", "systemctl stop kubelet")
    problems = lab.status(fails=True)["problems"]
    assert problems[0].startswith("w1: kubelet.service is stopped")
    assert "Open port" not in " ".join(problems)
    lab.play()
    wait_until_healthy(lab)


def test_the_loss_of_large_packets_fails_site_and_status(lab):
    plant, heal = planted.DROP_LARGE_PACKETS
    lab.ssh("w2", plant)
    assert re.search(r"Large packets are lost between: .* w1 and w2 .* over 1000 bytes", lab.play(fails=True).text)
    assert "large packets are lost" in lab.status(fails=True)["problems"][0]
    lab.ssh("w2", heal)


def test_coredns_at_no_replica_is_named_and_repaired(lab):
    lab.kubectl("-n kube-system scale deployment coredns --replicas=0")
    report = lab.status(fails=True)
    assert ("scaled to 0" in report["problems"][0], report["drift"]["cluster"]) == (True, ["scale up CoreDNS"])
    assert "DNS answers" in lab.predicted().text
    assert lab.play().changed == 0


def test_a_time_out_for_one_run_changes_nothing(lab, tmp_path):
    assert lab.play(slipway_timeout=60).changed == 0
    report = lab.status(slipway_metrics_file=str(tmp_path / "slipway.prom"))
    assert (report["drift"]["hosts"], report["drift"]["cluster"]) == ([], [])
    assert 'slipway_healthy{cluster="kubernetes"} 1\n' in (tmp_path / "slipway.prom").read_text()


def test_pods_that_keep_an_old_mtu_are_named_until_they_restart(lab):
    lab.set(slipway_cni_mtu=1300)
    assert "Running pods keep the MTU 1500 until you restart them, and new ones get 1300" in lab.play().text
    assert "keep the MTU 1500, and new pods get 1300" in " ".join(lab.status()["notes"])
    lab.kubectl("-n kube-system rollout restart deployment coredns")
    eventually(lambda: lab.status(fails=None)["notes"] == [])
    assert "keep the MTU" not in lab.play().text


def test_a_worker_that_has_just_lost_power_is_not_counted(lab, tmp_path):
    backup = {"slipway_backup_file": str(tmp_path / "backup")}
    lab.play(playbook="playbooks/backup.yml", **backup)
    lab.do("stop", "w2")
    for run in (lab.play(), lab.play(playbook="playbooks/restore.yml", slipway_confirm="kubernetes", **backup)):
        assert "2 of 3 nodes are Ready" in run.text
        assert "every pair of nodes" not in run.text
        assert re.search(r"(Down or cut off|Not Ready), [^-]* - w2", run.text)
    lab.do("start", "w2")
    lab.play()
    wait_until_healthy(lab)


def test_a_worker_that_an_upgrade_left_out_is_named(lab):
    lab.set(**lab.of_version("1.34.3"))
    run = lab.play("--limit=m1,w1", playbook=UPGRADE)
    assert "The control plane of cluster kubernetes runs Kubernetes 1.34.3" in run.text
    assert "The kubelet of w2 still runs Kubernetes 1.33.4" in run.text
    assert "The kubelet of w2 still runs Kubernetes 1.33.4" in lab.play().text
    report = lab.status()
    assert (report["drift"]["known"], node(report, "w1")["drift"]) == (True, [])
    assert "The kubelet of w2 still runs Kubernetes 1.33.4" in " ".join(report["notes"])
    assert "Cluster kubernetes runs Kubernetes 1.34.3" in lab.play(playbook=UPGRADE).text


@pytest.mark.parametrize(("cni", "port"), [("calico", 4789), ("flannel", 8472)])
def test_the_reports_are_true_through_a_tunnel_too(cni, port):
    pod_network.needs(cni)
    lab = Lab(1, 2, "1.34.3", "--cni", cni)
    assert "keep the MTU" not in lab.play().text
    report = lab.doctor()
    assert (report["not_checked"], {each["kind"] for each in report["warnings"]} - {"slow_disk"}) == ([], set())
    assert {each["largest_pod_packet"] for each in report["measurements"]} == {1450}

    for kind, words, rule in (("pod_mtu", "over 950 bytes", "meta length gt 1000"), ("pod_traffic", f"{port}/udp", "")):
        plant, heal = planted.rule("prerouting", f"udp dport {port} {rule} drop")
        lab.ssh("w2", plant)
        first = lab.doctor(fails=True)["findings"][0]
        assert (first["kind"], first["host"], words in first["evidence"] + first["fix"]) == (kind, "w2", True)
        assert words in lab.play(fails=True, slipway_timeout=20).text
        lab.ssh("w2", heal)

    lab.set(slipway_cni_mtu=1300)
    assert "Running pods keep the MTU 1450 until you restart them, and new ones get 1300" in lab.play().text
    lab.set(slipway_kube_proxy_mode="nftables")
    assert ("Calico follows kube-proxy" in lab.play().text) == (cni == "calico")
    if cni == "calico":
        eventually(lambda: "table ip calico" in lab.ssh("w1", "nft list tables"))
    wait_until_healthy(lab)
    lab.do("stop", "w2")
    assert "2 of 3 nodes are Ready, and DNS answers" in (run := lab.play()).text
    assert "between every pair of the 2 nodes that are up" in run.text


def test_a_sound_cluster_of_every_kind_of_host_has_no_finding():
    """Dual stack, sudo, ufw, dedicated etcd and load balancers."""
    lab = Lab(1, 1)
    for host in ("e1", "lb1", "lb2"):
        lab.do("add", host)
    for host in ("w1", "e1"):
        lab.ssh(host, "ufw allow 22/tcp && ufw --force enable")
    lab.set(
        ansible_user="ops",
        slipway_api_balancer="external",
        slipway_api_endpoint="10.77.0.250",
        **pod_network.DUAL_STACK,
    )
    assert lab.doctor()["findings"] == []
    lab.play()
    assert lab.status()["problems"] == []
    report = lab.doctor()
    assert [each["host"] for each in report["measurements"] if each["disk_sync_p99_ms"]] == ["e1"]

    for host, unit, kind in (("lb2", "slipway-load-balancer", "load_balancer"), ("e1", "etcd", "etcd")):
        lab.ssh(host, f"systemctl stop {unit}")
        [finding] = lab.doctor(fails=True)["findings"]
        assert (finding["host"], finding["kind"], finding["cause"]) == (host, kind, f"{unit}.service is stopped")
        lab.ssh(host, f"systemctl start {unit}")
