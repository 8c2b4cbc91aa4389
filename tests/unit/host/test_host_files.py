"""What a plan puts on a host, and what it leaves alone."""

import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils.host import process, swap
from plugins.module_utils.shared import layout
from plugins.module_utils.shared.errors import HostError
from plugins.plugin_utils.base.toml_text import to_toml
from unit import builders
from unit.estate import Estate
from unit.programs import ROOT

RESOLVED = {"/etc/resolv.conf": ["127.0.0.53"], "/run/systemd/resolve/resolv.conf": ["192.0.2.53"]}


def test_etc_hosts_is_touched_only_for_the_name_of_ipvs(blank):
    assert [path for host in blank.states for path in blank.written(host) if "hosts" in path] == []
    assert [path.name for path in ROOT.glob("plugins/module*/**/*.py") if '"/etc/hosts"' in path.read_text()] == [
        "hosts_entry.py"
    ]


def test_no_proxy_variable_reaches_a_program(monkeypatch):
    for name in ("http_proxy", "https_proxy", "no_proxy", "all_proxy"):
        monkeypatch.setenv(name, "http://proxy.invalid:3128")
        monkeypatch.setenv(name.upper(), "http://proxy.invalid:3128")
    seen = process.run("env", env={"ASKED": "for"}).splitlines()
    assert sorted(line.partition("=")[0] for line in seen) == ["ASKED", "HOME", "LC_ALL", "PATH"]


def test_a_failed_programs_words_are_kept_and_its_token_hidden():
    with pytest.raises(HostError) as failure:
        process.run("sh", "-c", "cat >&2; exit 1", stdin="token abc123.0123456789abcdef is unknown")
    assert str(failure.value).endswith("failed:\ntoken abc123.(hidden) is unknown")


def test_each_node_has_its_own_resolver_file_and_the_cluster_stores_none(blank):
    estate = blank.having("m1", nameservers=RESOLVED).setting("w2", resolv_conf="/etc/pods.conf")
    chosen = [json.loads(estate.written(host)[layout.KUBELET_PATCH])["resolvConf"] for host in ("m1", "w1", "w2")]
    assert chosen == ["/run/systemd/resolve/resolv.conf", "/etc/resolv.conf", "/etc/pods.conf"]
    assert "resolvConf" not in estate.written("m1")[layout.KUBEADM_CONFIG]


def test_containerd_has_a_version_and_the_kubelets_cgroup_driver_and_kubeadms_pause(blank):
    written = blank.written("w1")
    config = tomllib.loads(written[layout.CONTAINERD_CONFIG])
    runtime, images = (config["plugins"][f"io.containerd.cri.v1.{name}"] for name in ("runtime", "images"))
    assert config["version"] == 4
    assert runtime["containerd"]["runtimes"]["runc"]["options"]["SystemdCgroup"] is True
    assert "cgroupDriver: systemd" in written[layout.KUBEADM_CONFIG]
    assert images["pinned_images"]["sandbox"] == "registry.k8s.io/pause:3.10.1"


_KEYS = st.text('ab_.-:/ "', min_size=1, max_size=4)
_SCALARS = st.booleans() | st.integers(-9, 9) | st.text('a"\\\n\té#', max_size=4) | st.lists(_KEYS, max_size=2)


@given(st.dictionaries(_KEYS, _SCALARS | st.dictionaries(_KEYS, _SCALARS | st.just({}), max_size=2), max_size=3))
def test_toml_reads_back_as_written(table):
    assert tomllib.loads(to_toml(table)) == table


def test_a_worker_gets_no_control_plane(blank):
    changes = blank.changes("w1")
    images = [change.subject.rpartition("/")[2].partition(":")[0] for change in changes if change.verb == "add image"]
    assert sorted(images) == ["coredns", "haproxy", "kube-proxy", "pause"]
    written = [change.subject for change in changes if change.subject.startswith(("kubectl", "/etc/kubernetes/"))]
    assert written == ["/etc/kubernetes/pki/kubelet.key", "/etc/kubernetes/pki/kubelet.crt"]


def test_ipv6_backends_are_bracketed_and_router_advertisements_survive_forwarding():
    state = builders.host("2001:db8::11", sysctls={"net/ipv6/conf/eth0/accept_ra": "1"})
    written = Estate(("m1",), (), {"m1": state}).setting(**builders.IPV6_ONLY).written("m1")
    assert " [2001:db8::11]:6443\n" in written[layout.BALANCER_CONFIG]
    assert "net/ipv6/conf/eth0/accept_ra = 2\n" in written[layout.SYSCTL_CONFIG]


def test_the_chosen_pod_range_replaces_the_stock_one_everywhere(blank):
    written = blank.setting(pod_cidr="10.77.0.0/16").written("m1")
    assert json.loads(written[layout.ROUTED_CONFIG])["pod_ranges"] == ["10.77.0.0/16"]
    assert "10.244." not in str(written)


@pytest.mark.parametrize(("choice", "off"), [("disable", True), ("keep", False)])
def test_swap_goes_from_every_source_or_is_tolerated(blank, choice, off):
    steps = [("turn off", "swap /dev/zram0"), ("mask", "swap.target"), ("disable", "swapfile.swap")]
    estate = blank.having("w1", swap_steps=steps).setting("w1", swap=choice)
    planned = [(change.verb, change.subject) for change in estate.changes("w1")]
    assert [step in planned for step in steps] == [off] * 3
    assert json.loads(estate.written("w1")[layout.KUBELET_PATCH])["failSwapOn"] is off


SWAP_LINES = ["/swapfile none swap sw 0 0", "UUID=1\tnone\tswap\tdefaults\t0 0", "  /dev/sda2  swap  swap"]
OTHER_LINES = [
    "",
    " \t",
    "# /old none swap sw 0 0",
    "\t#/old none swap sw",
    "/dev/swap /swap ext4 defaults 0 0 # swap",
    "LABEL=caf\udce9 /mnt xfs",
]


@given(st.lists(st.sampled_from(SWAP_LINES + OTHER_LINES)), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_swap_lines_are_commented_out_and_every_other_byte_kept(lines, newline, ends_in_newline):
    end = newline * ends_in_newline
    expected = newline.join(swap.MARK * (line in SWAP_LINES) + line for line in lines) + end
    assert swap.without_swap(newline.join(lines) + end) == expected
    assert swap.without_swap(expected) == expected
