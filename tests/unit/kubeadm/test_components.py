"""Flags, mounts and fields of the finished components, whichever way they came in."""

import pytest

from plugins.module_utils.shared import layout
from plugins.plugin_utils.base.yaml_text import to_yaml
from plugins.plugin_utils.formats import component_fields
from plugins.plugin_utils.kubeadm import components
from plugins.plugin_utils.node import node_config
from unit import builders
from unit.estate import IPS, order

API, MANAGER, SCHEDULER = "kube-apiserver", "kube-controller-manager", "kube-scheduler"


def ways(component, flag, value):
    """Each setting through which a flag can come."""
    path = (
        "nodeRegistration/kubeletExtraArgs" if component == "kubelet" else f"{components.SECTIONS[component]}/extraArgs"
    )
    kind, body = "InitConfiguration" if component == "kubelet" else "ClusterConfiguration", {flag: value}
    for key in reversed(path.replace(".", "/").split("/")):
        body = {key: body}
    operation = {"op": "add", "path": f"/{path.replace('.', '/')}", "value": [{"name": flag, "value": value}]}
    yield {"kubeadm_patches": {"kind": kind, **body}}
    yield {"node_kubeadm_patches": {"kind": kind, **body}}
    yield {"kubeadm_file": to_yaml({"kind": kind, **body})}
    if component == API:
        yield {"api_server_args": {flag: value}}
    else:
        yield {"kubeadm_patches_json6902": {"kind": kind, "patch": [operation]}}
    if component != "kubelet":
        word = {"op": "add", "path": "/spec/containers/0/command/-", "value": f"--{flag}={value}"}
        arguments = {"spec": {"containers": [{"name": component, "args": [f"--{flag}", value]}]}}
        yield {"static_pod_patches": {"target": component, "patch": [word]}}
        yield {"node_static_pod_patches": {"target": component, "patch": arguments}}


@pytest.mark.parametrize(
    ("component", "flag", "wrong", "right", "words"),
    [
        (API, "anonymous-auth", "False", "true", "anonymous.conditions"),
        (API, "authorization-mode", "RBAC", "Node,RBAC,Webhook", "Keep both"),
        (API, "bind-address", "127.0.0.1", "0.0.0.0", "slipway_node_ip"),
        (API, "etcd-servers", "https://etcd.example:2379", "https://127.0.0.1:2379", "slipway_etcd_group"),
        (API, "audit-log-path", "/srv/audit.log", f"{layout.AUDIT_LOG_DIR}/mine.log", "mounts no volume"),
        (API, "audit-log-path", f"{layout.PKI_DIR}/audit.log", "/dev/stdout", "readOnly"),
        (API, "token-auth-file", f"{layout.PKI_DIR}-2/tokens", f"{layout.PKI_DIR}/tokens", "mounts no volume"),
        (API, "authorization-config", f"{layout.PKI_DIR}/../a.yaml", f"{layout.PKI_DIR}/a.yaml", "mounts no volume"),
        (MANAGER, "cluster-cidr", "10.9.0.0/16", "10.244.0.0/16", "slipway_pod_cidr"),
        (MANAGER, "service-cluster-ip-range", "10.9.0.0/16", "10.96.0.0/12", "slipway_service_cidr"),
        (MANAGER, "node-cidr-mask-size-ipv4", "25", "24", "slipway_node_prefix"),
        (MANAGER, "allocate-node-cidrs", "false", "true", "slipway_cni routed"),
        (MANAGER, "controllers", "*,-ttl", "*,-ttl,bootstrapsigner", "bootstrapsigner"),
        (MANAGER, "leader-elect", "false", "true", "several masters"),
        (SCHEDULER, "leader-elect", "0", "true", "several masters"),
        (SCHEDULER, "config", "/etc/kubernetes/mine.yaml", "mine.yaml", "scheduler.extraVolumes"),
        ("etcd", "listen-client-urls", f"https://{IPS['m1']}:2379", "https://0.0.0.0:2379", "loopback"),
        ("etcd", "force-new-cluster", "true", "false", "restore"),
        ("kubelet", "node-ip", "203.0.113.7", IPS["m1"], "slipway_node_ip"),
        ("kubelet", "hostname-override", "all", "M1", "slipway_node_name"),
        (
            "kubelet",
            "node-labels",
            "a=b,node-role.kubernetes.io/edge=",
            "a=b,node.kubernetes.io/x=",
            "slipway_node_labels",
        ),
        ("kubelet", "node-labels", "k8s.io/a=b", "topology.kubernetes.io/zone=a", "slipway_node_labels"),
        ("kubelet", "root-dir", "/data/kubelet", layout.KUBELET_DIR, "slipway_kubelet_dir"),
        ("kubelet", "system-reserved", "cpu=1, memory=1Gi", "cpu=1,memory=1Gi", "a space"),
    ],
)
def test_a_flag_is_judged_whichever_way_it_came(blank, component, flag, wrong, right, words):
    blank = blank.but(workers=())
    for given in ways(component, flag, wrong):
        said = " ".join(blank.setting(**given).problems())
        assert (f"--{flag}" in said, words in said) == (True, True), given
    for given in ways(component, flag, right):
        assert blank.setting(**given).problems() == [], given


def test_all_of_kube_proxy_s_nodes_cannot_have_one_name(blank):
    assert "All nodes share" in blank.setting(kube_proxy_config={"hostnameOverride": "a"}).problem()
    assert "slipway_pod_cidr" in blank.setting(kube_proxy_config={"clusterCIDR": "10.9.0.0/16"}).problem()


@pytest.mark.parametrize("given", list(ways(API, "enable-admission-plugins", "AlwaysPullImages"))[:4], ids=list)
def test_node_restriction_stays_beside_other_admission_plugins(blank, given):
    def plugins(estate):
        return components.static_pod(API, estate.context("m1").documents.cluster, ()).flags["enable-admission-plugins"]

    assert plugins(blank.but(workers=()).setting(**given)) == ["NodeRestriction,AlwaysPullImages"]
    without = {"enable-admission-plugins": "AlwaysPullImages", "disable-admission-plugins": "NodeRestriction"}
    assert plugins(blank.setting(api_server_args=without)) == ["AlwaysPullImages"]


def own(**fields):
    return {"spec": {"containers": [{"name": API, **fields}]}}


@pytest.mark.parametrize(
    ("kind", "patch", "lost"),
    [
        ("strategic", own(command=["--v=2"]), "command"),
        ("strategic", own(command=None), "command"),
        ("strategic", own(**{"$patch": "replace"}), "container"),
        ("strategic", {"spec": {"volumes": [{"$patch": "replace"}]}}, "list of volumes"),
        ("merge", own(resources={}), "list of containers"),
        ("merge", {"spec": {"volumes": []}}, "list of volumes"),
        ("json", [{"op": "replace", "path": "/spec/containers/0/command", "value": []}], "command"),
        ("json", [{"op": "add", "path": "/spec/containers/0/volumeMounts", "value": []}], "list of volumeMounts"),
        ("json", [{"op": "remove", "path": "/spec/containers/0"}], "container"),
    ],
)
def test_a_patch_never_replaces_what_kubeadm_made(kind, patch, lost):
    complaint = builders.complaint(static_pod_patches={"target": API, "type": kind, "patch": patch})
    assert f"replaces the whole {lost} of {API}" in complaint


def volumes(*listed):
    extra = [{"name": name, "hostPath": "/srv", "mountPath": path} for name, path in listed]
    return {"kubeadm_patches": {"kind": "ClusterConfiguration", "apiServer": {"extraVolumes": extra}}}


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (volumes(("a", "/srv"), ("b", "/srv/")), "mounts both a and b at /srv"),
        (volumes(("mine", layout.PKI_DIR)), "mounts both k8s-certs and mine"),
        (volumes(("My_Logs", "/srv")), "lower-case"),
        (volumes(("a", "srv")), "starts with a slash"),
        (
            {"static_pod_patches": {"target": API, "patch": own(volumeMounts=[{"name": "a", "mountPath": "/a"}])}},
            "does not have",
        ),
    ],
)
def test_mounts_that_would_stop_the_pod_are_refused(blank, given, words):
    assert words in blank.setting(**given).problem()


def test_kubeadm_s_pods_have_the_mounts_that_the_plan_expects_and_text_where_a_patch_had_numbers(blank, kubeadm):
    patch = own(env=[{"name": "GOGC", "value": 50}], volumeMounts=[{"name": "b", "mountPath": "/b"}])
    patch["spec"]["volumes"], patch["metadata"] = [{"name": "b", "emptyDir": {}}], {"annotations": {"scrape": True}}
    given = volumes(("a", "/srv"), ("ca-certs", "/mine")) | {"static_pod_patches": {"target": API, "patch": patch}}
    estate = blank.but(artifacts=builders.artifacts(version=kubeadm.version)).setting(**given)
    context, folder = estate.context("m1"), kubeadm.folder / "patches"
    folder.mkdir(exist_ok=True)
    for file in (file for file in node_config.files(context) if file.needs == API and "patches" in file.path):
        (folder / file.path.rpartition("/")[2]).write_text(file.content)
    config = to_yaml(context.documents.init | {"patches": {"directory": str(folder)}}, context.documents.cluster)
    for name, phase in (
        ("etcd", ("etcd", "local")),
        *((pod, ("control-plane", pod[5:])) for pod in layout.STATIC_PODS[1:]),
    ):
        pod = kubeadm.static_pod(name, phase, config)
        expected = components.static_pod(name, context.documents.cluster, context.settings.static_pod_patches)
        mounts = {(each["name"], each["mountPath"]) for each in pod["spec"]["containers"][0]["volumeMounts"]}
        assert {each for each in mounts if each[0] != "flexvolume-dir"} <= {each[:2] for each in expected.mounts}
        assert {each[:2] for each in expected.mounts if not each.volume.startswith(("etc-", "usr-"))} <= mounts
        if name == API:
            assert pod["metadata"]["annotations"]["scrape"] == "true"
            assert {"name": "GOGC", "value": "50"} in pod["spec"]["containers"][0]["env"]


EXAMPLES = {"text": 1, "duration": "1m", "number": "1", "switch": "yes", "list": "a, b"}


@pytest.mark.parametrize("kind", component_fields.FIELDS)
def test_kubeadm_knows_every_field_of_the_table_and_takes_what_it_makes_of_a_value(newest_kubeadm, kind):
    body = {}
    for path, wanted in component_fields.FIELDS[kind].items():
        *above, last = (path + "a" * path.endswith(".")).split(".")
        place = body
        for key in above:
            place = place.setdefault(key, {})
        place[last] = EXAMPLES.get(wanted)
    documents = builders.documents()
    head = next(document for document in documents.every() if document["kind"] == kind)
    document = head | component_fields.typed(body)
    assert list(component_fields.unknown(document, 35)) == []

    def said(more):
        done = newest_kubeadm.attempt("config", "images", "list", config=to_yaml(documents.cluster, document | more))
        return done.stderr

    assert [words for words in ("unknown field", "unmarshal") if words in said({})] == [], said({})
    assert "unknown field" in said({"maxPod": 1})


def test_an_unknown_field_and_a_wrong_type_are_refused(blank, built):
    given = {"kubelet_config": {"maxPod": 1}, "kube_proxy_config": {"ipvs": {"strictArp": True}}}
    assert [text.rpartition(". ")[2] for text in blank.setting(**given).problems()] == [
        "Did you mean maxPods?",
        "Did you mean ipvs.strictARP?",
    ]
    assert built.setting(**given).but(operation="renew_certs").problems() == []
    # A release that is newer than the table may have a new field, but hardly one that looks like a slip.
    document = {"kind": "KubeletConfiguration", "maxPod": 1, "novelty": 1}
    assert [is_sure for _, is_sure in component_fields.unknown(document, 36)] == [True, False]
    assert "for syncFrequency, which must be a duration" in builders.complaint(kubelet_config={"syncFrequency": 60})
    assert "must be a mapping" in builders.complaint(kubelet_config={"kubeReserved": "cpu=1"})


WRONG = {
    "api_server_args": {"anonymous-auth": False, "audit-log-path": "/srv/audit.log"},
    "kubeadm_file": "kind: ClusterConfiguration\nscheduler: {}\nscheduler: {extraArgs: {v: 2}}\n",
    "audit_policy": {"rules": [{"level": "Metadata", "user": ["me"]}]},
    "http_proxy": "http://me:50%off@proxy.example:3128",
    "static_pod_patches": {
        "target": SCHEDULER,
        "patch": {"spec": {"containers": [{"name": SCHEDULER, "command": []}]}},
    },
}


@pytest.mark.parametrize("operation", ["backup", "reset", "remove_node", "defrag"])
def test_wrong_settings_that_an_operation_does_not_use_do_not_hold_it_up(built, operation):
    estate = built.setting(**WRONG, confirm="kubernetes", remove="w1")
    assert len(estate.problems()) == 4
    made = estate.but(operation=operation).plan()
    assert any(order(made).values())
