"""Nodes with their own settings and disks, through maintenance, an upgrade and worse. In order."""

import itertools
import json
import re

import pytest
from scenarios import shop
from scenarios.harness import Lab, eventually

MASTERS, WORKERS = ("m1", "m2", "m3"), ("w1", "w2")
HOSTS = (*MASTERS, *WORKERS)
MAINTAIN = "playbooks/maintain.yml"
DISKS = ("containerd", "kubelet", "etcd")


def build(folder):
    lab = Lab(3, 2, "1.33")
    # A container host has no disk to spare, so each is a mount of a folder.
    fstab = "".join(f"/var/disks/{name} /mnt/{name} none bind,nofail 0 0\n" for name in DISKS)
    for host in HOSTS:
        lab.ssh(host, f"mkdir -p /var/disks/{{{','.join(DISKS)}}}; cat >>/etc/fstab; systemctl daemon-reload", fstab)
        lab.ssh(host, f"systemctl start {' '.join(f'/mnt/{name}' for name in DISKS)}")
    lab.set(
        slipway_containerd_dir="/mnt/containerd",
        slipway_kubelet_dir="/mnt/kubelet/data/",
        slipway_etcd_dir="/mnt/etcd",
        slipway_expose_metrics=True,
        slipway_containerd_config={"metrics": {"address": "127.0.0.1:1338"}},
        slipway_backup_file=str(folder / "backup.tar"),
        slipway_upgrade_backup=False,
    )
    groups = {
        "small": {"hosts": {"w1": {}}, "vars": {"slipway_reserved": "auto"}},
        "large": {
            "hosts": {"w2": {}},
            "vars": {
                "slipway_reserved": "cpu=250m,memory=1Gi",
                "slipway_node_kubelet_config": {"maxPods": 77},
                "slipway_runtime_classes": [{"name": "own", "overhead": {"cpu": "10m"}}],
            },
        },
    }
    lab.edit("hosts.yml", lambda document: document.update(groups))
    lab.put("w1", "/mnt/containerd/photos", "mine")
    assert "w1: it has files in /mnt/containerd" in lab.play(fails=True).text
    lab.ssh("w1", "rm /mnt/containerd/photos")
    lab.predicted()
    return lab


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    return build(tmp_path_factory.mktemp("nodes"))


def assert_own_settings(lab):
    status = {name: lab.get(f"node {name}")["status"] for name in ("m1", *WORKERS)}
    kept = {
        name: (int(own["capacity"]["memory"][:-2]) - int(own["allocatable"]["memory"][:-2])) >> 10
        for name, own in status.items()
    }
    print(f"--- reserved MiB: {kept}")
    assert (kept["m1"], kept["w2"]) == (0, 1024)
    assert kept["w1"] > 1024
    assert [own["allocatable"]["pods"] for own in status.values()] == ["110", "110", "77"]


def assert_data_on_disks(lab):
    for host in HOSTS:
        lab.ssh(
            host, "test -d /var/disks/containerd/io.containerd.content.v1.content -a -d /var/disks/kubelet/data/pods"
        )
        assert lab.ssh(host, "ls /var/disks/etcd") == "member" * (host in MASTERS)
        # What lies under the mounts.
        hidden = (
            "unshare -m sh -c 'umount -l /var/lib/containerd /var/lib/kubelet /var/lib/etcd; find /var/lib/containerd"
            " /var/lib/kubelet /var/lib/etcd -type f' 2>/dev/null"
        )
        assert lab.ssh(host, hidden, check=False) == ""


def test_each_node_has_its_own_settings(lab, tmp_path):
    assert_own_settings(lab)
    assert_data_on_disks(lab)
    assert "/mnt/kubelet/data/pods" not in lab.ssh("w1", "cat /proc/mounts")
    lab.ssh("w1", "python3 -c \"import urllib.request as u; u.urlopen('http://127.0.0.1:1338/v1/metrics')\"")
    lab.start_pod("classy", None, runtimeClassName="own")
    assert lab.get("pod classy")["spec"]["nodeName"] == "w2"
    assert "own" in [handler["name"] for handler in lab.get("node w2")["status"]["runtimeHandlers"]]

    lab.kubectl("create clusterrolebinding scraper --clusterrole=system:monitoring --serviceaccount=default:default")
    token = lab.kubectl("create token default")
    for url in ("http://{}:2381", "http://{}:10249", "https://{}:10257", "https://{}:10259"):
        request = f"u.Request('{url.format('10.77.0.12')}/metrics', headers={{'Authorization': 'Bearer {token}'}})"
        script = (
            f"import ssl, urllib.request as u; print(u.urlopen({request},"
            " context=ssl._create_unverified_context()).read())"
        )
        assert "process_cpu_seconds_total" in lab.ssh("w1", "python3", script)

    run = lab.play(fails=True, slipway_etcd_dir="/mnt/etcd/other")
    assert "slipway_etcd_dir is /mnt/etcd/other, but its data is in /mnt/etcd" in run.text
    assert "remove_node.yml" in run.text

    note = {
        "ansible.builtin.copy": {
            "content": "{{ hostvars.m2.ansible_facts.slipway | to_json }}",
            "dest": str(tmp_path / "facts"),
        }
    }
    plays = [
        {"import_playbook": "slipway.kubernetes.site"},
        {"hosts": "localhost", "gather_facts": False, "tasks": [note]},
    ]
    (tmp_path / "estate.yml").write_text(json.dumps(plays))
    run = lab.play(playbook=tmp_path / "estate.yml", slipway_kubeconfig_file=str(tmp_path / "admin"))
    assert run.actions == {("m1", f"write {tmp_path}/admin")}
    facts = json.loads((tmp_path / "facts").read_text())
    assert facts["ca"].strip() == lab.ssh("m1", "cat /etc/kubernetes/pki/ca.crt")
    assert (facts["version"], facts["kubeconfig"]) == ("1.33.4", str(tmp_path / "admin"))
    assert f"server: {facts['endpoint']}" in (tmp_path / "admin").read_text()


def boots(lab):
    return {host: lab.ssh(host, "cat /proc/sys/kernel/random/boot_id") for host in HOSTS}


def test_maintain_reboots_every_host_with_no_outage_and_goes_on_where_it_stopped(lab, tmp_path):
    shop.deploy(lab)
    tasks = [{"name": "Patch", "ansible.builtin.shell": "! test -e /root/broken && echo patched >>/root/patched"}]
    (tmp_path / "patch.yml").write_text(json.dumps(tasks))
    settings = {"slipway_maintain_tasks": str(tmp_path / "patch.yml"), "slipway_maintain_reboot": "always"}
    before = boots(lab)
    check = lab.play("--check", playbook=MAINTAIN, **settings)
    assert "drain w2, run your tasks, reboot the host, uncordon w2" in check.text
    assert boots(lab) == before

    with shop.staying_open(lab, WORKERS, "five reboots", 10):
        lab.put("m3", "/root/broken", "")
        stopped = lab.play(playbook=MAINTAIN, fails=True, **settings)
        halfway = boots(lab)
        assert [host for host in HOSTS if halfway[host] != before[host]] == ["m1", "m2"]
        assert lab.get("node m3")["spec"]["unschedulable"]
        lab.ssh("m3", "rm /root/broken")
        rest = lab.play(playbook=MAINTAIN, **settings)
    assert "had finished m1, m2" in rest.text
    assert stopped.actions | rest.actions == check.actions
    after = boots(lab)
    assert [host for host in HOSTS if after[host] != halfway[host]] == ["m3", "w1", "w2"]
    assert {lab.ssh(host, "cat /root/patched") for host in HOSTS} == {"patched"}

    lab.assert_one_cluster(MASTERS, WORKERS)
    assert "had finished" not in lab.play("--check", playbook=MAINTAIN, **settings).text


def offer_update(lab, host):
    """Version 1 of a package is installed, and the host's repository has version 2, which asks for a reboot."""
    script = """
        mkdir -p /var/repository /tmp/p/DEBIAN; cd /var/repository; rm -f /etc/apt/sources.list.d/*
        for name in thing kubelet; do for version in 1 2; do
            printf '%s: %s\\n' Package $name Version $version Architecture all >/tmp/p/DEBIAN/control
            printf '#!/bin/sh\\n[ -z "$2" ] || touch /run/reboot-required\\n' >/tmp/p/DEBIAN/postinst
            chmod +x /tmp/p/DEBIAN/postinst
            dpkg-deb --build /tmp/p $name$version.deb
        done; dpkg --install ${name}1.deb; done
        for deb in *2.deb; do
            dpkg-deb --field $deb; echo Filename: ./$deb; echo Size: $(stat -c %s $deb)
            echo SHA256: $(sha256sum <$deb | cut -c-64); echo
        done >Packages
        echo 'deb [trusted=yes] file:/var/repository ./' >/etc/apt/sources.list
    """
    lab.ssh(host, "bash -e", script)


def test_by_default_maintain_touches_only_a_host_that_has_updates(lab):
    for host in HOSTS:
        lab.ssh(host, "rm -f /etc/apt/sources.list.d/*; : >/etc/apt/sources.list")
    offer_update(lab, "w1")
    before = boots(lab)
    run = lab.predicted(playbook=MAINTAIN)
    assert "update the packages (thing)" in run.diff
    assert run.actions == {("m1", "drain w1"), ("w1", "update the packages"), ("m1", "uncordon w1")}
    assert lab.ssh("w1", "dpkg-query --show thing kubelet").split() == ["kubelet", "1", "thing", "2"]
    assert [host for host, boot in boots(lab).items() if boot != before[host]] == ["w1"]
    assert lab.play(playbook=MAINTAIN).changed == 0


def test_the_settings_last_through_an_upgrade(lab):
    lab.set(**lab.of_version("1.34.3"))
    lab.play(playbook="playbooks/upgrade.yml")
    assert_own_settings(lab)
    assert lab.play().changed == 0


def test_the_disks_survive_a_power_cut_and_no_service_starts_without_its_own(lab):
    lab.ssh("w1", "sed -i '/mnt.containerd/s/^/#/' /etc/fstab")
    for verb, host in itertools.product(("stop", "start"), HOSTS):
        lab.do(verb, host)
    eventually(lambda: lab.etcdctl("endpoint health", "m2") and lab.ssh("w2", "pidof kube-proxy"))
    assert lab.ssh(
        "w1", "systemctl is-active containerd; ls /mnt/containerd /var/lib/containerd | wc -w", check=False
    ).split() == ["inactive", "2"]
    assert "w1: /mnt/containerd is not mounted on /var/lib/containerd" in lab.play(fails=True).text
    lab.ssh("w1", "sed -i '/mnt.containerd/s/^#//' /etc/fstab")
    lab.do("stop", "w1")
    lab.do("start", "w1")
    eventually(lambda: lab.ssh("w1", "pidof kube-proxy") and lab.ready_nodes() == list(HOSTS))
    assert_data_on_disks(lab)


def test_a_restore_and_a_reset_follow_the_disks(lab):
    lab.play(playbook="playbooks/backup.yml")
    lab.kubectl("create configmap later")
    lab.play(playbook="playbooks/restore.yml", slipway_confirm="kubernetes")
    assert "later" not in lab.kubectl("get configmaps")
    lab.assert_one_cluster(MASTERS, WORKERS)
    assert_data_on_disks(lab)

    # It went with the power cut. The pod network's next call makes it, which may be between --check and the run.
    for host in HOSTS:
        lab.ssh(host, "mkdir -p /run/slipway-ipam")
    lab.predicted(playbook="playbooks/reset.yml", slipway_confirm="kubernetes")
    for host in HOSTS:
        assert (
            lab.ssh(host, "find /var/disks -mindepth 2; ls /etc/systemd/system/*.mount | grep var-", check=False) == ""
        )
        mounted = re.findall(r" (/mnt/\w+|/var/lib/\S+) ", lab.ssh(host, "cat /proc/mounts"))
        assert sorted(mounted) == sorted(f"/mnt/{name}" for name in DISKS)
