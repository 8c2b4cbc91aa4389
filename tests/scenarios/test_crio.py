"""A cluster's life on CRI-O: from a bundle, online, and beside a host's own. The tests run in order."""

import json

import pytest
from scenarios import pod_network
from scenarios.harness import BUSYBOX, Lab
from scenarios.pod_network import traces
from scenarios.upstream import PASSWORD, REGISTRY, serving
from slipway_lab import brought

HOSTS = ("m1", "w1")
RESET = {"playbook": "playbooks/reset.yml", "slipway_confirm": "kubernetes"}
OWN_UNIT = "[Service]\nType=notify\nExecStart=/usr/bin/crio\n[Install]\nWantedBy=multi-user.target\n"
PODMANS = {"cniVersion": "0.4.0", "name": "podman", "plugins": [{"type": "bridge", "ipam": {"type": "host-local"}}]}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    pod_network.needs("crio", "calico")
    if not (brought.of_minor("crio", "1.33") and brought.of_minor("crio", "1.34")):
        pytest.skip(f"{brought.VARIABLE} lacks CRI-O 1.33 or 1.34")
    if not brought.find("crictl"):
        pytest.skip(f"{brought.VARIABLE} lacks crictl")
    made = Lab(1, 1, "1.33", "--runtime", "crio", "--cni", "calico")
    made.set(slipway_backup_file=f"{tmp_path_factory.mktemp('backups')}/")
    # As Debian 12's podman brings it.
    made.put("w1", "/etc/cni/net.d/87-podman-bridge.conflist", json.dumps(PODMANS))
    return made


@pytest.fixture(scope="module")
def blank(lab):
    return {host: traces(lab, host) for host in HOSTS}


def runtimes(lab):
    return {node["status"]["nodeInfo"]["containerRuntimeVersion"][:12] for node in lab.get("nodes")["items"]}


def assert_reset(lab, blank):
    assert "could not remove" not in lab.predicted(**RESET).text
    for host in HOSTS:
        assert traces(lab, host) == blank[host]
        assert lab.ssh(host, "pgrep -l 'crio|conmon|kube|pause'; podman images --quiet", check=False) == ""


def test_it_installs_from_a_bundle_and_a_second_run_changes_nothing(lab, blank):
    lab.predicted()
    assert runtimes(lab) == {"cri-o://1.33"}
    assert "coredns" in lab.ssh("w1", "crictl ps")
    assert lab.ssh("w1", "command -v containerd", check=False) == ""
    lab.verify()
    assert lab.play().changed == 0


def test_it_keeps_its_images_through_a_power_cut(lab):
    for command in ("stop", "start"):
        for host in HOSTS:
            lab.do(command, host)
    lab.verify()
    assert lab.play().changed == 0


def test_it_is_upgraded_with_kubernetes_and_restored(lab, tmp_path):
    lab.set(**lab.of_version("1.34.3"))
    assert {"drain w1", "restart crio.service"} <= {
        each for _, each in lab.predicted(playbook="playbooks/upgrade.yml").actions
    }
    assert runtimes(lab) == {"cri-o://1.34"}
    lab.set(slipway_backup_file=str(tmp_path / "backup"))
    assert "etcdutl" not in lab.play(playbook="playbooks/backup.yml").text
    lab.kubectl("create configmap afterwards")
    lab.play(playbook="playbooks/restore.yml", slipway_confirm="kubernetes")
    assert "afterwards" not in lab.kubectl("get configmaps")
    lab.verify()
    assert lab.play().changed == 0


def test_a_reset_leaves_nothing(lab, blank):
    assert_reset(lab, blank)


@pytest.fixture(scope="module")
def upstream(lab, tmp_path_factory):
    lab.set(**lab.of_version("1.34.3"))
    with serving(tmp_path_factory.mktemp("upstream"), lab.settings()["slipway_bundle"]) as servers:
        lab.set(slipway_bundle=None, **servers.settings())
        yield servers


def test_online_it_pulls_with_the_ca_the_login_and_the_mirror(lab, blank, upstream):
    run = lab.play("--diff")
    assert PASSWORD[-6:] not in run.output
    assert runtimes(lab) == {"cri-o://1.34"}
    assert {f"{REGISTRY}/mirror/calico/node:v3.32.1", BUSYBOX} <= set(
        lab.ssh("w1", "podman images --format '{{.Repository}}:{{.Tag}}'").split()
    )
    lab.verify()
    assert lab.play().changed == 0
    assert_reset(lab, blank)


def test_a_bundle_built_for_it_serves_a_host_with_its_own_crio_too(lab, upstream):
    lab.set(slipway_bundle=str(upstream.folder / "built"))
    lab.play(playbook="playbooks/bundle.yml")
    upstream.stop()
    [archive] = (upstream.folder / "built/programs/amd64").glob("cri-o-*")
    lab.ssh("w1", "tar -xz --strip-components=2 -C /usr/bin cri-o/bin/crio cri-o/bin/pinns", archive.read_bytes())
    lab.ssh("w1", "tar -xz --strip-components=2 -C /usr/local/sbin cri-o/bin/crun", archive.read_bytes())
    lab.put("w1", "/usr/lib/systemd/system/crio.service", OWN_UNIT)
    lab.ssh("w1", "systemctl daemon-reload && systemctl enable --now crio")
    assert "w1: it has a crio that Slipway did not install" in lab.play(fails=True).text
    lab.edit("hosts.yml", lambda groups: groups["nodes"]["hosts"]["w1"].update(slipway_runtime="host-crio"))
    lab.predicted()
    assert runtimes(lab) == {"cri-o://1.34"}
    lab.verify()
    lab.play(**RESET)
    assert lab.ssh("w1", "systemctl is-active crio") == "active"
