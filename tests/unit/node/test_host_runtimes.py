"""A containerd or CRI-O that the host already has, and the messages that are exchanged with it."""

import json
import tomllib

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from plugins.module_utils.runtime import cri
from plugins.module_utils.shared import layout
from plugins.module_utils.shared.state import Unit
from plugins.plugin_utils.artifacts import catalog
from plugins.plugin_utils.node import node_binaries
from unit import builders

PAUSE = "registry.k8s.io/pause:3.10.1"
CONTAINERD = {
    "socket": "/run/mine/containerd.sock",
    "version": "1.7.28",
    "cgroup_driver": "cgroupfs",
    "sandbox_image": "registry.k8s.io/pause:3.8",
    "snapshotter": "overlayfs",
    "cni_bin_dirs": ["/usr/lib/cni"],
    "cni_config_dir": "/etc/cni/net.d",
    "hosts_dir": "/etc/mine/certs.d",
    "hosts_files": [],
}
CRIO = {"socket": "/var/run/crio/crio.sock", "version": "1.34.1", "cgroup_driver": "systemd"}
DROP_IN = "/etc/crio/crio.conf.d/90-slipway.conf"
MIRRORED = {"docker.io": {"mirrors": "m.example"}}


def running(estate, name, found, tools=("podman",)):
    """The worker w1 has this runtime, and is told to use it."""
    return estate.setting("w1", runtime=f"host-{name}").having(
        "w1",
        runtimes={f"host-{name}": found} if found else {},
        tools=estate.states["w1"].tools | {tool: f"/usr/bin/{tool}" for tool in (name, *tools)},
        units={f"{name}.service": Unit(exists=True, active=True, enabled=True)},
    )


def embedding(estate):
    whole = builders.artifacts(more_images=[catalog.REGISTRY_IMAGE])
    return estate.but(artifacts=whole).setting(bundle="k8s.tar", embedded_registry=True)


def socket_and_driver(estate, host):
    written = estate.written(host)
    init = next(yaml.safe_load_all(written[layout.KUBEADM_CONFIG]))
    return init["nodeRegistration"]["criSocket"], json.loads(written[layout.KUBELET_PATCH])["cgroupDriver"]


def test_the_hosts_containerd_is_used_as_it_is(blank):
    estate = running(blank, "containerd", CONTAINERD)
    changes, context = estate.plan().hosts["w1"].changes, estate.context("w1")
    assert changes["runtime"] == []
    assert [each.subject.split()[0] for each in changes["programs"]] == ["kubeadm", "kubelet", "cni-plugins"]
    assert node_binaries.placement(context, "cni-plugins").folder == "/usr/lib/cni"
    assert socket_and_driver(estate, "w1") == ("unix:///run/mine/containerd.sock", "cgroupfs")
    assert socket_and_driver(estate, "w2") == ("unix:///run/containerd/containerd.sock", "systemd")
    assert estate.applied().plays() == {}


@pytest.mark.parametrize(("sandbox", "aliases"), [("registry.k8s.io/pause:3.8", 1), (PAUSE, 0)])
def test_its_own_sandbox_image_is_made_from_ours(blank, sandbox, aliases):
    images = running(blank, "containerd", CONTAINERD | {"sandbox_image": sandbox}).context("w1").images
    assert [(each.upstream, each.reference) for each in images if each.name == "sandbox"] == [
        (PAUSE, sandbox)
    ] * aliases


def test_mirrors_go_to_its_own_folder_with_no_restart(blank):
    estate = running(blank, "containerd", CONTAINERD).setting(registries=MIRRORED)
    assert list(map(str, estate.plan().hosts["w1"].changes["runtime"])) == [
        f"write /etc/mine/certs.d/{name}/hosts.toml" for name in ("docker.io", "m.example")
    ]
    assert estate.warnings() == []


@pytest.mark.parametrize(
    ("found", "start"),
    [
        (None, "slipway_runtime is host-containerd, but containerd is not installed. Install it."),
        ({"trouble": "its CRI plugin is off"}, "slipway_runtime is host-containerd, but its CRI plugin is off."),
        (CONTAINERD | {"version": "1.6.20"}, "its containerd is 1.6.20. Upgrade it to 1.7 or 2.x."),
        (CONTAINERD | {"cni_config_dir": "/etc/mine"}, "its containerd reads CNI configuration from /etc/mine."),
        (
            CONTAINERD | {"hosts_files": ["/etc/mine/certs.d/docker.io/hosts.toml"]},
            "/etc/mine/certs.d/docker.io/hosts.toml is yours, and the registry settings would replace it.",
        ),
    ],
)
def test_a_containerd_that_cannot_serve_is_refused_with_the_reason(blank, found, start):
    assert running(blank, "containerd", found).setting(registries=MIRRORED).problem().startswith(f"w1: {start}")


def test_calico_needs_the_usual_plugin_folder(blank):
    problem = running(blank.but(artifacts=builders.artifacts(cni="calico")), "containerd", CONTAINERD).problem()
    assert problem.startswith("w1: its containerd looks for CNI plugins in /usr/lib/cni, but calico installs them in")


def test_the_embedded_registry_needs_a_containerd_with_a_hosts_folder(blank):
    problem = running(embedding(blank), "containerd", CONTAINERD | {"hosts_dir": ""}).problem()
    assert problem.startswith("w1: its containerd has no registry config_path")
    assert running(embedding(blank), "crio", CRIO).problem().startswith("w1: slipway_embedded_registry works with")


@pytest.mark.parametrize("name", ["containerd", "crio"])
def test_a_runtime_that_is_there_is_never_replaced(blank, name):
    assert running(blank, name, CRIO).setting("w1", runtime="install").problem() == (
        f"w1: it has a {name} that Slipway did not install. To use it, set slipway_runtime to host-{name}; or uninstall"
        " it."
    )


def test_settings_that_cannot_reach_the_hosts_runtime_are_named(blank):
    login = {"r.example": {"username": "me", "password": "secret"}}
    estate = running(blank, "containerd", CONTAINERD).setting(registries=login, http_proxy="proxy.example")
    assert estate.warnings() == [
        "w1: its own runtime is not edited, so slipway_http_proxy, slipway_registries will not reach it in full. Set"
        " that up in the runtime itself."
    ]


def test_crio_is_told_the_pause_image_and_what_to_keep(blank):
    estate = running(blank, "crio", CRIO).setting(image_repository="r.example/k8s")
    kept = ["kube-proxy:v1.34.3", "coredns/coredns:v1.12.1", "pause:3.10.1", "library/haproxy:3.2.19-alpine"]
    image = {"pause_image": "r.example/k8s/pause:3.10.1", "pinned_images": [f"r.example/k8s/{each}" for each in kept]}
    assert tomllib.loads(estate.written("w1")[DROP_IN]) == {
        "crio": {"image": image, "network": {"cni_default_network": "routed"}}
    }
    assert list(map(str, estate.plan().hosts["w1"].changes["runtime"])) == [f"write {DROP_IN}", "restart crio.service"]
    assert socket_and_driver(estate, "w1") == ("unix:///var/run/crio/crio.sock", "systemd")
    assert "After=network-online.target crio.service\n" in estate.written("w1")["/etc/systemd/system/kubelet.service"]


def test_crio_can_have_dockers_capabilities(blank):
    estate = running(blank, "crio", CRIO).applied().setting("w1", crio_capabilities="docker")
    assert tomllib.loads(estate.written("w1")[DROP_IN])["crio"]["runtime"]["default_capabilities"] == [
        *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE"),
        *("NET_RAW", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
    ]
    assert estate.restarts() == {"w1": ["crio.service"]}


def test_crio_needs_podman(blank):
    assert running(blank, "crio", CRIO, tools=()).problem().startswith("w1: it lacks podman")


@given(st.lists(st.tuples(st.integers(1, 15), st.binary(max_size=300))))
@example([(1, b"x" * size) for size in (0, 127, 128, 16383, 16384)])
def test_protobuf_fields_read_back_as_they_were_written(written):
    message = b"".join(cri.field(number, content) for number, content in written)
    for wanted in range(1, 16):
        assert cri.fields(message, wanted) == [content for number, content in written if number == wanted]


def test_protobuf_fields_are_spelt_as_its_guide_spells_them():
    assert cri.field(2, b"testing") == bytes.fromhex("120774657374696e67")
    assert cri.field(1, b"x" * 150)[:3] == bytes.fromhex("0a9601")
    message = bytes.fromhex("089601") + cri.field(2, b"testing") + bytes.fromhex("820101") + b"x"
    assert [cri.fields(message, number) for number in (1, 2, 3, 16)] == [[b"150"], [b"testing"], [], [b"x"]]
