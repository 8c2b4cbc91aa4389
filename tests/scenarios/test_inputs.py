"""containerd, the kubelet and helm judge what a user gives, and own images stay off the wire. In order."""

import json
import subprocess

import pytest
from scenarios import charts
from scenarios.harness import BUSYBOX, Lab, eventually

HOSTS = ("m1", "w1")
IMAGES = "io.containerd.cri.v1.images"
RUNTIME = "io.containerd.cri.v1.runtime"


@pytest.fixture(scope="module")
def lab():
    return Lab(1, 1)


def test_hosts_share_upstreams_files_but_not_the_users_images(lab):
    def served():
        """The digests of the open files of the process that serves the others."""
        listing = "for pid in $(ss -Htlnp 'sport >= 30016' | grep -oP 'pid=\\K\\d+'); do"
        listing += " find -L /proc/$pid/fd -type f -exec sha256sum {} +; done"
        seen.update(line.split()[0] for host in HOSTS for line in lab.ssh(host, listing, check=False).splitlines())

    seen = set()
    lab.play(pause=("PLAY [Initialise", served))
    with open(f"{lab.settings()['slipway_bundle']}/manifest.json") as manifest:
        shared = {
            file.get("reference", file["name"]) for file in json.load(manifest)["files"] if file["sha256"] in seen
        }
    assert ("kubelet" in shared, "registry.k8s.io/kube-proxy:v1.34.3" in shared, BUSYBOX in shared) == (
        True,
        True,
        False,
    )
    lab.start_pod("steady", "w1")


def untouched(lab):
    files = (
        "cat /etc/containerd/config.toml /var/lib/kubelet/config.yaml; ls /var/lib/containerd; stat -c %i /run/nri/*"
    )
    return [lab.processes(host) + lab.ssh(host, files, check=False) for host in HOSTS]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"plugins": {"io.containerd.gc.v1.scheduler": "often"}}, "containerd:"),
        ({"plugins": {RUNTIME: {"containerd": {"runtimes": {"runc": {"io_type": "carrier"}}}}}}, "io_type"),
        ({"plugins": {IMAGES: {"snapshotter": "zfs"}}}, "zfs"),
        ({"debug": {"format": "prose"}}, "prose"),
    ],
)
def test_containerd_refuses_its_configuration_before_it_is_stopped(lab, config, words):
    before = untouched(lab)
    run = lab.play(fails=True, slipway_containerd_config=config)
    assert words in run.text.partition("containerd refuses its new configuration, and was not restarted")[2]
    assert untouched(lab) == before


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"oomScoreAdj": -2000}, "oomScoreAdj"),
        ({"featureGates": {"NoSuchGate": True}}, "NoSuchGate"),
        ({"memoryThrottlingFactor": 2}, "memoryThrottlingFactor"),
        ({"tlsCipherSuites": ["TLS_NONE"]}, "TLS_NONE"),
    ],
)
def test_the_kubelet_refuses_its_configuration_before_it_is_stopped(lab, fields, words):
    before = untouched(lab)
    run = lab.play(fails=True, slipway_node_kubelet_config=fields)
    assert words in run.text.partition("The kubelet refuses its new configuration, and was not restarted")[2]
    assert untouched(lab) == before
    assert lab.play().changed == 0


def test_what_both_accept_takes_effect_and_no_pod_restarts(lab):
    toml = f'[plugins."{IMAGES}"]\nmax_concurrent_downloads = "8"\n[metrics]\naddress = "10.77.0.101:1338"\n'
    own = {"slipway_containerd_config": toml, "slipway_node_kubelet_config": {"maxPods": "77"}}
    lab.set(slipway_host_settings={"w1": own})
    assert lab.predicted().restarts == {("w1", "containerd.service"), ("w1", "kubelet")}
    assert "max_concurrent_downloads = 8" in lab.ssh("w1", "containerd config dump")
    assert (lab.ssh("w1", "pgrep -cx containerd"), "trial" in lab.ssh("w1", "ls /var/lib/containerd")) == ("1", False)
    eventually(lambda: lab.get("node w1")["status"]["capacity"]["pods"] == "77")
    assert lab.get("pod steady")["status"]["containerStatuses"][0]["restartCount"] == 0
    assert lab.play().changed == 0


def test_a_vaulted_file_of_values_reaches_helm_as_it_is(lab, tmp_path):
    (tmp_path / "values.yaml").write_text("extras: n\npassword: opened-Zq4\n")
    (tmp_path / "password").write_text("sesame")
    vault = f"--vault-password-file={tmp_path}/password"
    subprocess.run(["ansible-vault", "encrypt", vault, tmp_path / "values.yaml"], stdin=subprocess.DEVNULL, check=True)
    chart = {"chart": str(charts.shop(tmp_path / "shop")), "values": str(tmp_path / "values.yaml")}
    run = lab.play(vault, "-vvv", "--diff", slipway_addons=[chart])
    assert "opened-Zq4" not in run.output
    assert lab.kubectl("get secret shop -o go-template='{{.data.password | base64decode}}'") == "opened-Zq4"
    assert "banner" not in lab.kubectl("get configmaps")
    assert lab.play(vault, slipway_addons=[chart]).changed == 0
