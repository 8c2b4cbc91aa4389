"""The settings that are derived from static pods give the same pods again. The real kubeadm writes both."""

from dataclasses import replace

import pytest
import yaml

from plugins.plugin_utils.adoption import found
from plugins.plugin_utils.base import problems
from unit.adoption import by_hand

API = "kube-apiserver"
POLICY = "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata}]\n"


def arguments(**flags):
    return [{"name": name.replace("_", "-"), "value": value} for name, value in flags.items()]


def volume(name, path):
    return {"name": name, "hostPath": path, "mountPath": path}


def essence(pod):
    """Without the order of flags and volumes, and the names of the latter."""
    container, spec = dict(found.container(pod)), dict(pod["spec"])
    sources = {entry.pop("name"): entry for entry in map(dict, spec.pop("volumes"))}
    mounts = {m["mountPath"]: (m.get("readOnly"), sources[m["name"]]) for m in container.pop("volumeMounts")}
    container.pop("command")
    flags = {name.removesuffix("-ipv4"): given for name, given in found.flags(pod).items()}
    # Slipway gives every API server this one.
    flags.pop("shutdown-watch-termination-grace-period", None)
    return flags, mounts, container, spec | {"containers": spec["containers"][1:]}, pod["metadata"]["labels"]


def refusals(plan):
    return problems.sentences(plan.findings, fatal=True)


def test_flags_volumes_and_hand_edits_come_back_as_they_are(newest_kubeadm):
    flags = arguments(
        event_ttl="2h",
        oidc_issuer_url="https://id.example.org",
        oidc_client_id="0812345",
        audit_policy_file="/etc/kubernetes/audit/policy.yaml",
        audit_log_path="/var/log/audit/api.log",
    )
    volumes = [volume("policy", "/etc/kubernetes/audit") | {"readOnly": True}, volume("log", "/var/log/audit")]
    pods = by_hand.written_by(
        newest_kubeadm,
        apiServer={"extraArgs": flags, "extraVolumes": volumes},
        controllerManager={"extraArgs": arguments(bind_address="0.0.0.0", node_cidr_mask_size="25")},
        etcd={"local": {"extraArgs": arguments(listen_metrics_urls="http://0.0.0.0:2381")}},
    )
    found.container(pods[API]).update(env=[{"name": "GOGC", "value": "80"}], resources={"limits": {"memory": "4Gi"}})
    found.container(pods["kube-scheduler"])["command"] += ["--v=4", "--profiling=false"]
    found.container(pods["kube-scheduler"])["livenessProbe"]["timeoutSeconds"] = 44
    pods["etcd"]["metadata"]["labels"]["mine"] = "y"
    pods["etcd"]["spec"]["containers"].append({"name": "exporter", "image": "example.org/exporter:1", "resources": {}})
    files = {"/etc/kubernetes/audit/policy.yaml": POLICY}

    plan = by_hand.adoption(by_hand.found(newest_kubeadm, pods, files, confirm="kubernetes"))
    assert refusals(plan) == []
    again = by_hand.written_afterwards(newest_kubeadm, plan)
    for pod, body in pods.items():
        for new, old in zip(essence(again[pod]), essence(body), strict=True):
            assert new == old
    assert yaml.safe_load(plan.text)["slipway_master_files"] == files
    assert "It would restart nothing." in plan.report


def test_a_stock_cluster_needs_no_patch_and_unconfirmed_changes_no_host(newest_kubeadm):
    plan = by_hand.adoption(by_hand.found(newest_kubeadm, by_hand.written_by(newest_kubeadm)))
    assert (refusals(plan), plan.hosts, "patches" in plan.text) == ([], {}, False)
    assert yaml.safe_load(plan.text)["slipway_pod_cidr"] == "10.200.0.0/16"


def test_a_secret_in_a_manifest_is_in_neither_the_file_nor_the_report(newest_kubeadm):
    pods = by_hand.written_by(newest_kubeadm)
    secrets = {"AWS_SECRET_ACCESS_KEY": "hunter2", "HTTPS_PROXY": "http://me:hunter3@proxy.example.org"}
    found.container(pods[API])["env"] = [{"name": name, "value": value} for name, value in secrets.items()]
    plan = by_hand.adoption(by_hand.found(newest_kubeadm, pods))
    assert "hunter" not in f"{plan.text}{plan.report}{plan.later}"
    assert "Give vault_aws_secret_access_key, vault_https_proxy their values" in " ".join(plan.report)


@pytest.mark.parametrize(
    ("cluster", "said"),
    [
        ({"etcd": {"local": {"dataDir": "/data/etcd"}}}, "etcd's data is in /data/etcd"),
        ({"apiServer": {"extraArgs": arguments(secure_port="8443")}}, "its API server is on port 8443"),
        ({"networking": {}}, "Give its range in slipway_pod_cidr"),
    ],
)
def test_what_cannot_be_kept_is_refused(newest_kubeadm, cluster, said):
    [refusal] = refusals(by_hand.adoption(by_hand.found(newest_kubeadm, by_hand.written_by(newest_kubeadm, **cluster))))
    assert said in refusal


def test_a_ca_whose_key_is_elsewhere_is_a_clear_limit(newest_kubeadm):
    inputs = by_hand.found(newest_kubeadm, by_hand.written_by(newest_kubeadm))
    held = {name: digest for name, digest in inputs.states["m1"].authorities.items() if name != "pki/ca.key"}
    [refusal] = refusals(
        by_hand.adoption(replace(inputs, states={"m1": replace(inputs.states["m1"], authorities=held)}))
    )
    assert "cannot adopt a cluster whose CA's key is kept elsewhere" in refusal
