"""What one cluster is spared with no setting changed, on hosts that are reached through sudo. In order."""

import pytest
from scenarios.harness import Lab, eventually
from scenarios.writes import Writes

OLD, NEW = "1.33.4", "1.34.3"
MASTERS = ["m1", "m2", "m3"]
FOLDER = "/var/backups/slipway"
UPGRADE, RESTORE = "playbooks/upgrade.yml", "playbooks/restore.yml"


@pytest.fixture(scope="module")
def lab():
    made = Lab(3, 2, OLD)
    made.set(ansible_user="ops", slipway_confirm="kubernetes")
    own = {"slipway_kubelet_dir": "/var/data", "slipway_sysctls": {"vm.max_map_count": 262144}}
    made.edit("hosts.yml", lambda groups: groups["nodes"]["hosts"]["w2"].update(own))
    made.ssh("w2", "echo 128 >/proc/sys/fs/inotify/max_user_instances")
    made.predicted()
    return made


def backups(lab, host):
    return lab.ssh(host, f"ls -A {FOLDER}", check=False).split()


def test_a_node_has_its_limits_and_delays_a_shutdown_for_its_pods(lab):
    assert lab.ssh("w2", "sysctl -n fs.inotify.max_user_instances") == "8192"
    assert lab.ssh("w2", "sysctl -n vm.max_map_count") == "262144"
    eventually(lambda: "kubelet" in lab.ssh("w1", "systemd-inhibit --list"), 30)
    hook = {"preStop": {"exec": {"command": ["/bin/sh", "-c", "sleep 3; echo stopped >/host/note"]}}}
    container = {"name": "polite", "image": "lab.test/busybox:1", "command": ["/bin/sleep", "9999"], "lifecycle": hook}
    container["volumeMounts"] = [{"name": "host", "mountPath": "/host"}]
    volumes = [{"name": "host", "hostPath": {"path": "/root"}}]
    lab.start_pod("polite", "w1", containers=[container], volumes=volumes, terminationGracePeriodSeconds=6)
    boot = lab.ssh("w1", "cat /proc/sys/kernel/random/boot_id")
    lab.ssh("w1", "shutdown -r now", check=False)
    eventually(lambda: lab.ssh("w1", "cat /proc/sys/kernel/random/boot_id") != boot)
    assert lab.ssh("w1", "cat /root/note") == "stopped"
    lab.kubectl("delete pod polite --wait=false")
    eventually(lambda: "w1" in lab.ready_nodes())


def test_a_reload_that_fails_is_a_failure_and_is_taken_back(lab):
    lab.ssh("w1", "systemd-run --unit=squatter python3 -m http.server --bind 127.0.0.1 7444")
    before = lab.ssh("w1", "cat /etc/slipway/haproxy/haproxy.cfg")
    text = lab.play("--limit", "w1", fails=True, slipway_embedded_registry=True).text
    assert "slipway-balancer.service did not reload" in text
    assert "7444" in text
    assert lab.ssh("w1", "cat /etc/slipway/haproxy/haproxy.cfg") == before
    lab.ssh("w1", "systemctl stop squatter; openssl s_client -connect 127.0.0.1:7443 </dev/null")
    lab.play()


def test_a_removal_deletes_no_pod_and_no_data_unasked(lab):
    volumes = [{"name": "scratch", "emptyDir": {}}]
    lab.start_pod("by-hand", "w2", has_controller=False)
    lab.start_pod("cache", "w2", volumes=volumes)
    lab.put("w2", "/var/data/volumes/orders", "42")
    check = lab.remove("w2", "--check", fails=True).text
    assert "w2: no controller would bring back default/by-hand" in check
    assert "what default/cache keeps in an emptyDir" in check
    assert lab.remove("w2", fails=True).changed == 0
    lab.remove("w2", slipway_force_drain=True)
    lab.unlist("w2")
    assert lab.ssh("w2", "find /var/data -mindepth 1").split() == ["/var/data/volumes", "/var/data/volumes/orders"]


def test_backups_leave_room_and_one_that_is_overdue_fails_the_status(lab):
    lab.ssh("m2", f"mkdir -p {FOLDER} && mount -t tmpfs -o size=2m small {FOLDER}")
    lab.ssh("m2", "! systemctl start slipway-backup")
    assert backups(lab, "m2") == []
    lab.ssh("m3", "systemctl stop slipway-backup.timer; touch -d '2 days ago' /etc/systemd/system/slipway-backup.timer")
    first, second = lab.status(fails=True)["problems"]
    assert first.startswith("m2: its timer's last backup failed") and "leaves no room for a backup" in first
    assert second.startswith("m3: its backup of") and "is overdue" in second
    lab.ssh("m2", f"umount {FOLDER}")
    for host in ("m2", "m3"):
        lab.ssh(host, "systemctl start slipway-backup.timer slipway-backup")
    assert {each["host"] for each in lab.status()["backups"]} >= {"m2", "m3"}


def test_a_first_master_that_lost_its_data_starts_no_cluster_of_its_own(lab):
    for host in MASTERS[1:]:
        lab.do("stop", host)
    lab.ssh(
        "m1", "systemctl stop kubelet; kill -KILL $(pidof etcd); rm -r /var/lib/etcd/member; systemctl start kubelet"
    )
    eventually(lambda: "cannot fetch cluster info" in lab.ssh("m1", "cat /var/log/pods/kube-system_etcd*/etcd/*"))
    assert lab.kubectl("get --raw /readyz", check=False) != "ok"
    for host in MASTERS[1:]:
        lab.do("start", host)
    eventually(lambda: lab.kubectl("get --raw /readyz", "m2") == lab.kubectl("get --raw /readyz", "m3") == "ok", 180)
    lab.play()
    lab.assert_one_cluster(MASTERS, ["w1"])


def test_an_upgrade_under_a_throwaway_home_is_undone_after_a_master_is_lost(lab, tmp_path):
    lab.kubectl("create configmap before")
    home = {"HOME": str(tmp_path)}
    lab.play(playbook=UPGRADE, env=home, **lab.of_version(NEW))
    assert [path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size > 10_000] == []
    assert all(backups(lab, host)[-1].endswith("-upgrade.backup") for host in MASTERS)
    lab.kubectl("create configmap afterwards")
    # etcd's leader takes the first, so which master has the newest differs from run to run.
    newest = max(("m1", "m2"), key=lambda host: backups(lab, host)[-1])
    lab.do("wipe", "m3")
    run = lab.predicted(playbook=RESTORE, slipway_backup_file="latest")
    assert f"{newest}:{FOLDER}/{backups(lab, newest)[-1]} is intact" in run.text
    lab.assert_one_cluster(MASTERS, ["w1"])
    assert {node["status"]["nodeInfo"]["kubeletVersion"][:7] for node in lab.get("nodes")["items"]} == {f"v{OLD}"}
    assert all(f"v{OLD}" in lab.kubectl("get --raw /version", host) for host in MASTERS)
    assert {"before", "afterwards"} & set(lab.kubectl("get configmaps").split()) == {"before"}
    assert lab.play().changed == 0


def test_an_encrypted_one_stays_there_too_and_a_removed_master_loses_its_own(lab):
    secret = {"slipway_backup_passphrase": "correct horse", "slipway_backup_recipients": "none"}
    writes = Writes(lab, "w1")
    lab.play(playbook="playbooks/rotate.yml", slipway_rotate="encryption-key", **secret)
    newest = backups(lab, "m1")[-1]
    assert newest.endswith("-rotate.backup")
    assert lab.ssh("m1", f"head -1 {FOLDER}/{newest}; stat -c '%U %a' {FOLDER}/{newest}").split() == [
        *("age-encryption.org/v1", "root", "600")
    ]
    options = {"playbook": RESTORE, "slipway_backup_file": f"m1:{newest}"}
    assert "is encrypted. Give its passphrase" in lab.play("--check", fails=True, **options).text
    assert f"m1:{FOLDER}/{newest} is intact" in lab.play("--check", **options, **secret).text

    assert f"delete its backups in {FOLDER}" in lab.remove("m3").text
    lab.unlist("m3")
    assert lab.ssh("m3", f"test -e {FOLDER} || echo gone") == "gone"
    writes.check("a rotation and a removal", longest=30)
    writes.stop()


def test_a_reset_sets_the_backups_aside_and_the_cluster_comes_back_from_them(lab):
    lab.ssh("m1", "systemctl start slipway-backup")
    kept = backups(lab, "m1")
    run = lab.predicted(playbook="playbooks/reset.yml")
    assert f"m1 keeps its backups, which hold all keys, in {FOLDER}/before-reset: {kept[-1]}" in run.text
    assert (backups(lab, "m1"), lab.ssh("m1", f"ls {FOLDER}/before-reset").split()) == (["before-reset"], kept)
    assert f"{kept[-1]} is intact" in lab.play(playbook=RESTORE, slipway_backup_file="latest").text
    assert "before" in lab.kubectl("get configmaps").split()
