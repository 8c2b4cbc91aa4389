"""JSON patches, a node's own patches, the static pods' patches, and a user's file as the base."""

import json
import time

import pytest
import yaml

from plugins.module_utils.shared import layout
from plugins.plugin_utils.base.problems import Invalid
from plugins.plugin_utils.formats import json_patch, x509
from plugins.plugin_utils.node import node_config
from unit import builders
from unit.estate import CONTROL_PLANE


def operations(kind, *listed):
    return [{"kind": kind, "patch": [dict(zip(("op", "path", "value"), each, strict=False)) for each in listed]}]


def flags(section):
    return [(each["name"], each["value"]) for each in section["extraArgs"]]


@pytest.mark.parametrize("name", ["json-patch-tests.json", "json-patch-spec-tests.json"])
def test_the_public_cases_pass(upstream, name):
    def outcome(case):
        try:
            return json.dumps(json_patch.apply(case["doc"], json_patch.operations(case["patch"])), sort_keys=True)
        except Invalid:
            return "error"

    cases = [case for case in json.loads((upstream / name).read_text()) if "patch" in case and not case.get("disabled")]
    assert len(cases) > 10
    wrong = [
        case
        for case in cases
        if outcome(case)
        != ("error" if "error" in case else json.dumps(case.get("expected", case["doc"]), sort_keys=True))
    ]
    assert wrong == []


def test_the_order_is_merge_then_json_for_the_cluster_then_for_the_node(blank):
    given = {
        "kubeadm_patches": {"kind": "KubeletConfiguration", "maxPods": 1},
        "kubeadm_patches_json6902": operations("KubeletConfiguration", ("test", "/maxPods", 1), ("add", "/maxPods", 2)),
    }
    own = {
        "node_kubeadm_patches": {"kind": "KubeletConfiguration", "maxPods": 3},
        "node_kubeadm_patches_json6902": operations(
            "KubeletConfiguration", ("test", "/maxPods", 3), ("add", "/maxPods", 4)
        ),
    }
    estate = blank.setting(**given).setting("w1", **own)
    assert [estate.context(host).documents.kubelet["maxPods"] for host in ("m1", "w1", "w2")] == [2, 4, 2]
    assert json.loads(estate.written("w1")[layout.KUBELET_PATCH])["maxPods"] == 4
    assert "maxPods" not in estate.written("w2")[layout.KUBELET_PATCH]


def test_a_master_s_own_patch_restarts_it_alone_and_is_never_stored(built):
    patch = {"kind": "ClusterConfiguration", "apiServer": {"extraArgs": {"event-ttl": "3h"}}}
    estate = built.setting("m1", node_kubeadm_patches=patch)
    assert estate.restarts() == {"m1": CONTROL_PLANE}
    assert estate.plan().cluster_changes["stored"] == []
    assert list(estate.written("m1")) == [layout.KUBEADM_CONFIG, *map(layout.manifest_path, CONTROL_PLANE)]


def test_certificates_follow_the_final_configuration(blank):
    estate = blank.setting(
        kubeadm_file="kind: ClusterConfiguration\napiServer: {certSANs: [file.example]}\n",
        kubeadm_patches_json6902=operations("ClusterConfiguration", ("add", "/apiServer/certSANs/-", "JSON.example")),
    ).setting("m2", node_kubeadm_patches={"kind": "ClusterConfiguration", "apiServer": {"certSANs": ["own.example"]}})
    states = estate.applied().states

    def names(host):
        [certificate] = x509.load_certificates(states[host].credentials["pki/apiserver"]["certificate"])
        return {name for name in x509.profile_of(certificate).sans if name.endswith(".example")}

    assert names("m1") == {"file.example", "json.example"}
    assert names("m2") == {"file.example", "json.example", "own.example"}


@pytest.mark.parametrize(
    ("host", "given", "words"),
    [
        (None, {"kubeadm_patches_json6902": operations("ClusterConfig", ("add", "/a", 1))}, "Did you mean ClusterConf"),
        (
            None,
            {"kubeadm_patches_json6902": operations("ClusterConfiguration", ("remove", "/nothing"))},
            "no such place",
        ),
        (None, {"kubeadm_patches_json6902": operations("ClusterConfiguration", ("add", "a", 1))}, "with a slash"),
        (None, {"kubeadm_patches_json6902": operations("ClusterConfiguration", ("remove", "/networking"))}, "pod_cidr"),
        (None, {"kubeadm_patches_json6902": operations("ClusterConfiguration", ("add", "", []))}, "kind or apiVersion"),
        (
            None,
            {"kubeadm_patches_json6902": [{"kind": "JoinConfiguration", "version": "v1beta3", "patch": []}]},
            "v1beta4",
        ),
        (None, {"kubeadm_patches": {"kind": "ClusterConfiguration", "apiserver": {}}}, "Did you mean apiServer?"),
        ("w1", {"node_kubeadm_patches": {"kind": "ClusterConfiguration"}}, "w1: slipway_node_kubeadm_patches has a Cl"),
        ("m1", {"node_kubeadm_patches": {"kind": "KubeProxyConfiguration"}}, "Move it to slipway_kubeadm_patches."),
        ("w1", {"node_static_pod_patches": {"target": "etcd", "patch": {"spec": {}}}}, "matches nothing on a worker"),
        (None, {"static_pod_patches": {"target": "apiserver", "patch": {"spec": {}}}}, "Did you mean kube-apiserver?"),
        (
            None,
            {"static_pod_patches": {"target": "etcd", "patch": "spec: {containers: [{name: ectd}]}"}},
            "Name it etcd",
        ),
        (
            None,
            {"kubeadm_file": "kind: ClusterConfiguration\nnetworking: {podSubnet: 10.0.0.0/9}\n"},
            "from slipway_pod_cidr",
        ),
        (
            None,
            {"kubeadm_file": "kind: ClusterConfiguration\nclusterName: {{ Master0 }}\n"},
            "Its variables are version",
        ),
        (None, {"kubeadm_file": "kind: ClusterConfiguration\n{% if %}\n"}, "template at line 2"),
        (None, {"kubeadm_file": "kind: KubeletConfiguration\naddress: {{ node_ip }}\n"}, "differs between nodes"),
        (None, {"kubeadm_file": "kind: InitConfiguration\napiVersion: kubeadm.k8s.io/v1beta3\n"}, "config migrate"),
        (None, {"kubeadm_file": "kind: InitConfiguration\n---\nkind: InitConfiguration\n"}, "two documents"),
    ],
)
def test_a_patch_that_cannot_do_what_it_says_is_refused(blank, host, given, words):
    assert words in blank.setting(host, **given).problem()


def test_a_master_is_told_of_a_patch_for_the_part_that_it_does_not_play(blank):
    patch = {"kind": "InitConfiguration", "nodeRegistration": {"kubeletExtraArgs": {"v": 3}}}
    [said] = blank.setting("m1", node_kubeadm_patches=patch).setting("m2", node_kubeadm_patches=patch).warnings()
    assert said.startswith("m2: its patch of kind InitConfiguration has no effect, for it joins")


def test_a_file_may_repeat_the_settings_and_kubeadm_s_defaults(kubeadm):
    printed = builders.documents(version=kubeadm.version)
    base = "\n".join(
        [
            "kind: InitConfiguration",
            "localAPIEndpoint: {advertiseAddress: {{ node_ip }}, bindPort: 6443}",
            "nodeRegistration:",
            "  name: {{ node_name }}",
            "  criSocket: unix:///var/run/containerd/containerd.sock",
            "  taints: null",
            "---",
            "kind: ClusterConfiguration",
            "kubernetesVersion: " + kubeadm.version,
            "imageRepository: registry.k8s.io",
            "certificatesDir: /etc/kubernetes/pki",
            "certificateValidityPeriod: 8760h",
            "dns: {}",
            "apiServer: {extraArgs: [{name: v, value: '1'}, {name: event-ttl, value: 1h}]}",
        ]
    )
    made = builders.documents(version=kubeadm.version, kubeadm_file=base, api_server_args={"v": 2})
    assert made.init == printed.init
    assert {("v", "2"), ("event-ttl", "1h")} <= set(flags(made.cluster["apiServer"]))
    assert kubeadm.run("config", "validate", config=yaml.safe_dump_all(made.for_init())) == "ok\n"


def test_static_pod_patches_restart_their_pod_when_they_come_and_when_they_go(built):
    patches = [
        {"target": "kube-scheduler", "patch": {"spec": {"priority": 5}}},
        {"target": "kube-scheduler", "patch": "- {op: remove, path: /spec/priority}"},
    ]
    estate = built.setting(static_pod_patches=patches)
    names = [file.path.rpartition("/")[2] for file in node_config.files(estate.context("m1")) if "custom" in file.path]
    assert names == ["kube-scheduler-custom000+strategic.json", "kube-scheduler-custom001+json.json"]
    everywhere = dict.fromkeys(("m1", "m2", "m3"), ["kube-scheduler"])  # noqa: RUF024
    assert estate.restarts() == everywhere
    without = estate.applied().setting(static_pod_patches=[])
    assert without.restarts() == everywhere
    assert without.applied().restarts() == {}


ALIASES = "kind: KubeletConfiguration\na0: &a0 [x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30)
)


@pytest.mark.parametrize(
    ("patch", "words"),
    [
        (ALIASES, "over the limit of 50,000 values"),
        ("kind: KubeletConfiguration\na: " + "[" * 5000 + "]" * 5000, "nested more than 40 levels"),
        ("kind: KubeletConfiguration\na: " + "x" * (2 << 20), "1 MiB of text"),
    ],
    ids=["aliases", "nesting", "length"],
)
def test_a_patch_past_the_limits_is_refused_at_once(patch, words):
    began = time.process_time()
    assert words in builders.complaint(kubeadm_patches=[patch])
    assert time.process_time() - began < 5


def test_a_patch_that_keeps_doubling_is_stopped():
    with pytest.raises(Invalid, match="limit"):
        json_patch.apply({"a": "x" * 100_000}, [{"op": "copy", "from": "", "path": f"/c{n}"} for n in range(30)])


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (
            {"kubeadm_patches_json6902": operations("ClusterConfiguration", ("add", "/apiServer/extraArgs", {"v": 2}))},
            "--encryption",
        ),
        ({"kubeadm_patches": "{kind: ClusterConfiguration, apiServer: {extraArgs: }}"}, "--audit-policy-file"),
        (
            {"kubeadm_patches_json6902": operations("ClusterConfiguration", ("add", "/apiServer/extraVolumes", []))},
            "mounts no volume",
        ),
        ({"api_server_args": "encryption-provider-config=/kms.yaml"}, "which slipway_encrypt_secrets gives"),
        ({"api_server_args": "secure-port=443"}, "The balancers rely on 6443"),
        ({"api_server_args": {"emulated-version": 1.30}}, "Put it in quotes"),
        (
            {"kubeadm_patches": "{kind: ClusterConfiguration, etcd: {local: {extraArgs: {wal-dir: /a}}}}"},
            "Set slipway_etcd_dir",
        ),
        ({"kubelet_config": {"authentication": "webhook"}}, "must be a mapping"),
        ({"kubeadm_file": "kind: KubeletConfiguration\nfailSwapOn: false\n"}, "comes from slipway_swap"),
    ],
)
def test_nothing_undoes_a_setting_unseen(blank, given, words):
    assert words in " ".join(blank.setting(**given).problems())


def test_a_file_s_flags_replace_the_defaults():
    made = builders.documents(
        kubeadm_file="kind: ClusterConfiguration\napiServer: {extraArgs: {audit-log-maxage: 365}}\n"
    )
    assert ("audit-log-maxage", "365") in flags(made.cluster["apiServer"])
