"""What the kubeadm documents say, and how patches change them."""

import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.plugin_utils.formats import patches
from unit import builders

CONTROL_PLANE = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}


def arguments(section, key="extraArgs"):
    return [(each["name"], each["value"]) for each in section[key]]


def patched(**fields):
    return builders.documents(kubeadm_patches=[{"kind": "ClusterConfiguration", **fields}]).cluster


def test_one_address_serves_the_kubelet_the_api_server_and_the_join():
    made = builders.documents(
        for_node=builders.node(ips=["2001:db8::1", "192.0.2.1"]), **builders.DUAL_STACK_IPV6_FIRST
    )
    assert made.init["localAPIEndpoint"] == {"advertiseAddress": "2001:db8::1", "bindPort": 6443}
    assert made.join["controlPlane"]["localAPIEndpoint"] == made.init["localAPIEndpoint"]
    assert arguments(made.join["nodeRegistration"], "kubeletExtraArgs") == [("node-ip", "2001:db8::1,192.0.2.1")]
    assert dict(arguments(made.cluster["controllerManager"])) == {
        "node-cidr-mask-size-ipv6": "64",
        "node-cidr-mask-size-ipv4": "24",
        "profiling": "false",
        "terminated-pod-gc-threshold": "12500",
    }


@pytest.mark.parametrize(
    ("master", "runs_workloads", "taints"), [(True, False, [CONTROL_PLANE]), (True, True, []), (False, True, [])]
)
def test_only_a_master_without_workloads_is_tainted(master, runs_workloads, taints):
    made = builders.documents(for_node=builders.node(master=master, runs_workloads=runs_workloads))
    assert made.init["nodeRegistration"]["taints"] == made.join["nodeRegistration"]["taints"] == taints
    assert ("controlPlane" in made.join) == master


def test_auditing_is_on_unless_turned_off():
    on = dict(arguments(builders.documents().cluster["apiServer"]))
    assert on["audit-policy-file"] == "/etc/kubernetes/audit/policy.yaml"
    assert "audit" not in str(builders.documents(audit_policy=False).cluster)


def test_arguments_merge_by_name_and_null_deletes_one():
    found = dict(
        arguments(patched(apiServer={"extraArgs": {"audit-log-maxage": 7, "audit-log-maxsize": None}})["apiServer"])
    )
    assert (found["audit-log-maxage"], found["audit-log-maxbackup"], found.get("audit-log-maxsize")) == (
        "7",
        "10",
        None,
    )


def test_a_repeated_flag_does_not_collapse():
    twice = [{"name": "service-account-issuer", "value": each} for each in ("https://a.example", "https://b.example")]
    assert patched(apiServer={"extraArgs": twice})["apiServer"]["extraArgs"][-2:] == twice


def test_sans_append_and_volumes_merge_by_name():
    patch = {"apiServer": {"certSANs": ["B.example", "", "a.example"], "extraVolumes": [{"name": "audit-log"}]}}
    made = builders.documents(cert_sans="a.example", kubeadm_patches={"kind": "ClusterConfiguration", **patch})
    assert made.cluster["apiServer"]["certSANs"] == ["127.0.0.1", "a.example", "b.example"]
    assert [(each["name"], len(each)) for each in made.cluster["apiServer"]["extraVolumes"]] == [
        ("audit-policy", 5),
        ("audit-log", 1),
    ]


@pytest.mark.parametrize(
    "spelt",
    [
        [{"kind": "KubeletConfiguration", "maxPods": 50}, {"kind": "KubeletConfiguration", "maxPods": 60}],
        ["kind: KubeletConfiguration\r\nmaxPods: 60\r\n"],
        "---\nkind: KubeletConfiguration\nmaxPods: 50\n---\nkind: KubeletConfiguration\nmaxPods: 60\n---\n",
        '[{"kind": "KubeletConfiguration", "apiVersion": "kubelet.config.k8s.io/v1beta1", "maxPods": 60}]',
        ["'{kind: KubeletConfiguration, maxPods: 60}'"],
    ],
)
def test_the_last_patch_wins_over_earlier_ones_and_settings(spelt):
    assert builders.documents(kubelet_config={"maxPods": 40}, kubeadm_patches=spelt).kubelet["maxPods"] == 60


@pytest.mark.parametrize(
    ("patch", "words"),
    [
        ({"kind": "ClusterConfig"}, "Did you mean ClusterConfiguration?"),
        ({"kind": None}, "matches no document"),
        ({"apiVersion": "kubeadm.k8s.io/v1beta3"}, "Write kubeadm.k8s.io/v1beta4"),
        ({"networking": {"podSubnet": "10.1.0.0/16"}}, "which comes from slipway_pod_cidr"),
        ({"networking": None}, "which comes from slipway_pod_cidr"),
        ({"networking": "10.1.0.0/16"}, "which comes from slipway_pod_cidr"),
        ({"etcd": {"local": []}}, "changes etcd.local"),
        ({"certificatesDir": "/pki"}, "which Slipway relies on"),
        ({"apiServer": "--v=2"}, "apiServer, which must be a mapping"),
        ({"apiServer": {"extraArgs": ["--v=2"]}}, "neither a mapping nor a list of {name, value}"),
        ({"apiServer": {"extraVolumes": [{"name": ["a"]}]}}, "extraVolumes that are not a list of mappings"),
        ({"apiServer": {"extraVolumes": {"name": "a"}}}, "extraVolumes that are not a list of mappings"),
    ],
)
def test_a_patch_that_cannot_apply_is_refused(patch, words):
    assert words in builders.complaint(kubeadm_patches=[{"kind": "ClusterConfiguration", **patch}])


_TREES = st.dictionaries(
    st.sampled_from("abc"),
    st.recursive(
        st.none() | st.integers(0, 3), lambda inner: st.dictionaries(st.sampled_from("abc"), inner), max_leaves=5
    ),
)


@given(_TREES, _TREES)
def test_merging_twice_is_merging_once_and_leaves_its_inputs_alone(target, patch):
    before = copy.deepcopy((target, patch))
    once = patches.merge(target, patch)
    assert patches.merge(once, patch) == once
    assert (target, patch) == before
