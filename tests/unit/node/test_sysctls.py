"""slipway_sysctls, the limits of inotify, and the graceful shutdown."""

import pytest

from plugins.module_utils.shared import layout
from unit import builders

KERNEL = {"net/ipv4/ip_forward": "0", "vm/max_map_count": "65530", "vm/swappiness": "60"}
LIMITS = {"fs/inotify/max_user_instances": "128", "fs/inotify/max_user_watches": "2000000"}


def set_on(estate, host):
    return {change.subject for change in estate.changes(host) if change.verb == "set"}


@pytest.mark.parametrize(
    "typed",
    [
        {"vm.max_map_count": 262144, "net.ipv4.conf.eth0/100.rp_filter": False},
        {" vm/max_map_count": "262144\n", "net/ipv4/conf/eth0.100/rp_filter": "0"},
        "vm.max_map_count=262144, net.ipv4.conf.eth0/100.rp_filter=0",
        "{vm.max_map_count: 262144, net.ipv4.conf.eth0/100.rp_filter: 0}",
    ],
)
def test_every_spelling_gives_the_same(typed):
    assert builders.settings(sysctls=typed).sysctls == {
        "vm/max_map_count": "262144",
        "net/ipv4/conf/eth0.100/rp_filter": "0",
    }


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ({"vm/../../etc/passwd": 1}, "not the name of a sysctl"),
        ({"swappiness": 1}, "not the name of a sysctl"),
        ({"vm.swappiness": None}, "has no value"),
        ({"vm.swappiness": 1, "vm/swappiness": 2}, "two values"),
        ("vm.swappiness = 1", "text of a sysctl.conf"),
    ],
)
def test_what_is_no_sysctl_is_refused(typed, words):
    assert words in builders.complaint(sysctls=typed)


def test_a_host_gets_its_own_and_restarts_nothing(built):
    estate = built.having("w1", sysctls={**built.states["w1"].sysctls, "vm/max_map_count": "65530"})
    estate = estate.setting("w1", sysctls={"vm.max_map_count": 262144})
    assert (set_on(estate, "w1"), estate.plays()) == ({"vm/max_map_count"}, {"preparing": ["w1"]})
    assert "vm/max_map_count = 262144\n" in estate.written("w1")[layout.SYSCTL_CONFIG]
    assert estate.applied().plays() == {}


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"net.ipv4.ip_forward": 0}, "a node needs 1"),
        ({"vm.overcommit_memory": 2}, "a node needs 1"),
        ({"vm.max_map_cnt": 1}, "vm.max_map_cnt, which its kernel lacks"),
        ({"vm.swappiness": 1}, "read-only"),
    ],
)
def test_what_a_host_cannot_have_is_refused(blank, given, words):
    estate = blank.having("w1", sysctls=KERNEL | {"vm/max_map_cnt": None}, read_only_sysctls=["vm/swappiness"])
    assert words in estate.setting("w1", sysctls=given).problem()


def test_a_key_of_conntrack_brings_its_module(blank):
    estate = blank.having("w1", sysctls=KERNEL | {"net/netfilter/nf_conntrack_max": None})
    estate = estate.setting(sysctls={"net.netfilter.nf_conntrack_max": 1000000})
    assert "nf_conntrack\n" in estate.written("w1")[layout.MODULES_CONFIG]


def test_the_limits_of_inotify_are_only_raised(blank):
    estate = blank.having("w1", sysctls=KERNEL | LIMITS)
    assert set_on(estate, "w1") & set(LIMITS) == {"fs/inotify/max_user_instances"}
    assert not set_on(estate.having("w1", read_only_sysctls=list(LIMITS)), "w1") & set(LIMITS)


def test_a_new_cluster_shuts_down_gracefully_unless_the_user_has_a_way(blank):
    assert '"shutdownGracePeriod": "60s"' in blank.written("w1")[layout.KUBELET_PATCH]
    own = blank.setting("w1", node_kubelet_config={"shutdownGracePeriod": "10s"}).written("w1")[layout.KUBELET_PATCH]
    assert ('"10s"' in own, "CriticalPods" in own) == (True, False)
