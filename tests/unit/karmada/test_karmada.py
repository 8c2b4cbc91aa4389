"""Karmada's settings and objects. The real API server judges the objects."""

import json
import shutil
import tarfile
from dataclasses import replace
from datetime import timedelta

import pytest

from plugins.module_utils.cluster import rollouts
from plugins.module_utils.shared import k8s
from plugins.plugin_utils.artifacts import bundle, catalog
from plugins.plugin_utils.base import problems
from plugins.plugin_utils.base.problems import Invalid, Refusal
from plugins.plugin_utils.controller import karmada_crds, kubeconfig_file
from plugins.plugin_utils.formats import karmada_components
from plugins.plugin_utils.karmada import credentials, inside, instance, members, observed_instance, workloads
from plugins.plugin_utils.karmada.observed_instance import ObservedInstance
from unit import api_server, builders

kubeconfig = api_server.api_server


def made(**given):
    settings = builders.settings(**builders.QUICK, **{f"karmada_{name}": value for name, value in given.items()})
    return instance.Instance(settings, instance.STOCK_IMAGES)


def objects(one, files=None):
    files = credentials.with_users_etcd(one, files or credentials.complete(one, {}, builders.NOW))
    return [
        each
        for name in karmada_components.TABLE
        if one.replicas(name)
        for each in workloads.of_component(one, name, files)
    ]


@pytest.fixture(scope="module")
def folder(upstream):
    return upstream / "karmada-v1.18.2/crds"


@pytest.fixture(scope="module")
def crds(folder):
    return karmada_crds.load(builders.settings(karmada_crds=str(folder)), None)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("name", "", "is empty"),
        ("namespace", " ", "is empty"),
        ("namespace", None, "is empty"),
        ("name", "Prod_1", "lower-case"),
        ("version", "latest", "is not a version"),
        ("version", "1.9.0", "1.18 or later"),
        ("crds", "https://exa mple.com/crds.tar.gz", "is not an address"),
        ("address", "192.0.2.300", "is not host[:port]"),
        ("etcd_endpoints", "ftp://a", "is not an address"),
        ("components", {"schedular": {}}, "Did you mean scheduler?"),
        ("components", {"etcd": {"replica": 3}}, "Did you mean replicas?"),
        ("components", {"etcd": {"replicas": 0}}, "nothing works without it"),
        ("components", {"webhook": {"resources": {"limits": {"memory": "1GB"}}}}, "such as 500m"),
    ],
)
def test_a_wrong_setting_is_refused(name, value, words):
    assert words in builders.complaint(**{f"karmada_{name}": value})


def test_an_even_etcd_only_warns():
    [finding] = instance.check(made(components="etcd: {replicas: 2}"))
    assert ("odd number" in finding.text, finding.fatal) == (True, False)
    both = problems.sentences(instance.check(made(etcd_host_path="/a", etcd_claim_size="1Gi")), fatal=True)
    assert "each say where etcd's data is" in both[0]


def test_the_registry_and_the_domain_reach_everything(crds):
    one = made(registry="r.example/m", dns_domain="corp.test", components={"descheduler": {"replicas": 1}})
    files = credentials.complete(one, {}, builders.NOW)
    everything = [*objects(one, files), *inside.objects(one, crds, files["ca.crt"])[0]]
    pods = [each["spec"]["template"]["spec"] for each in everything if "template" in each.get("spec", {})]
    assert [pod["containers"][0]["image"].startswith("r.example/m/") for pod in pods] == [True] * 8
    text = json.dumps([each for each in everything if each["kind"] != "CustomResourceDefinition"]) + "".join(
        files.values()
    )
    assert "cluster.local" not in text
    assert text.count(".svc") == text.count(".svc.corp.test") > 30


def test_only_the_signer_gets_a_ca_s_key():
    secrets = {each["metadata"]["name"]: set(each["data"]) for each in objects(made()) if each["kind"] == "Secret"}
    assert [name for name, files in secrets.items() if any(each.endswith("ca.key") for each in files)] == [
        "karmada-kube-controller-manager"
    ]


def test_renewal_keeps_the_ca_and_restarts_all_but_etcd():
    one = made()
    first = credentials.complete(one, {}, builders.NOW)
    assert credentials.complete(one, first, builders.NOW + timedelta(days=200)) == first
    later = credentials.complete(one, first, builders.NOW + timedelta(days=330))
    revisions = [
        {
            each["metadata"]["name"]: k8s.revision(each)
            for each in objects(one, files)
            if "template" in each.get("spec", {})
        }
        for files in (first, later)
    ]
    assert later["ca.key"] == first["ca.key"]
    assert [name for name in revisions[0] if revisions[0][name] == revisions[1][name]] == ["karmada-etcd"]


def ask(kubeconfig, one, **work):
    request = {"access": kubeconfig_file.access(str(kubeconfig)), "check": False, "timeout": 20, "patience": 5}
    return rollouts.handle(request | {"owner": one.labels, **work})


@pytest.mark.parametrize(
    "given",
    [
        {"etcd_claim_size": "2Gi", "etcd_storage_class": "fast", "service_type": "loadbalancer", "node_port": 30443},
        {"etcd_host_path": "/data", "pull_secrets": "login", "feature_gates": {"Failover": "yes"}},
        {"etcd_endpoints": "http://192.0.2.5, [2001:db8::5]:1234", "service_type": "ClusterIP"},
        {
            "components": {
                "karmada-scheduler": {"replicas": "2", "resources": {"requests": {"cpu": 0.5}}, "args": "v=$(A)"}
            }
        },
    ],
    ids=["claim", "host-path", "external", "components"],
)
def test_the_api_server_takes_the_objects_and_then_finds_nothing_to_change(kubeconfig, request, given):
    one = made(namespace=request.node.callspec.id, **given)
    wanted = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": one.namespace}},
        *(workloads.record(one), workloads.budget(one), *workloads.host_volumes(one, ["w1"], [], "x"), *objects(one)),
        *members.shared()[: request.node.callspec.id == "claim"],
    ]
    assert len(ask(kubeconfig, one, apply=wanted)["actions"]) == len(wanted)
    assert ask(kubeconfig, one, apply=wanted, check=True)["actions"] == []


def test_what_is_not_the_instance_s_is_neither_taken_over_nor_deleted(kubeconfig):
    one = made(namespace="default", name="mine")
    theirs = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "mine-pki", "namespace": "default"}}
    held = ask(kubeconfig, one, apply=[theirs], read=[theirs])["read"][0]
    [finding] = observed_instance.check(ObservedInstance(one, {("Secret", "mine-pki"): held}, [], [], []), {})
    assert "has Secret mine-pki, which Slipway did not make" in finding.text
    assert ask(kubeconfig, one, delete=observed_instance.everything(one))["actions"] == []


def test_a_kubeconfig_may_log_in_through_a_plugin(kubeconfig, tmp_path):
    config = json.loads(kubeconfig.read_text())
    answer = json.dumps({"status": config["users"][0]["user"]})
    config["users"][0]["user"] = {"exec": {"apiVersion": "v1", "command": shutil.which("echo"), "args": [answer]}}
    (tmp_path / "config").write_text(json.dumps(config))
    assert ask(tmp_path / "config", made(), list={"spaces": "/api/v1/namespaces"})["listed"]["spaces"]
    with pytest.raises(Invalid, match="has no context other"):
        kubeconfig_file.access(str(tmp_path / "config"), "other")


def test_the_release_s_crds_are_downloaded_and_must_be_the_pinned_ones(site, folder, crds, tmp_path):
    def release(leave_out=None):
        with tarfile.open(tmp_path / "crds.tar.gz", "w:gz") as tar:
            tar.add(folder, "crds", filter=lambda each: None if leave_out and leave_out in each.name else each)
        site.put(
            "github.com/karmada-io/karmada/releases/download/v1.18.2/crds.tar.gz",
            (tmp_path / "crds.tar.gz").read_bytes(),
        )
        return karmada_crds.load(site.settings(), None)

    with pytest.raises(Refusal, match="differs from the release"):
        release("remedies")
    assert release() == crds
    assert len(crds) == 19


def test_a_bundle_needs_and_carries_karmada_only_when_it_is_enabled(folder, crds, tmp_path):
    plain, settings = builders.artifacts(), builders.settings(karmada=True)
    assert list(bundle.gaps(plain, builders.settings())) == []
    assert "docker.io/karmada/karmada-webhook:v1.18.2" in " ".join(bundle.gaps(plain, settings))
    on_workers = [each.reference for each in catalog.images(settings, plain, plain.kubeadm_images, master=False)]
    assert "registry.k8s.io/kube-apiserver:v1.34.3" in on_workers
    carrying = karmada_crds.added_to(plain, replace(settings, karmada_crds=str(folder), cache_dir=str(tmp_path)))
    assert bundle.path_of(carrying.files[-1]) == "manifests/karmada-crds-1.18.2.json"
    assert karmada_crds.load(settings, carrying) == crds


def test_a_new_instance_keeps_its_data_and_one_with_an_empty_dir_stays():
    def storage(one, recorded=None):
        held = {("ConfigMap", "karmada-record"): workloads.record(recorded)} if recorded else {}
        return ObservedInstance(one, held, [], [], []).with_storage_settled().karmada

    new = storage(made())
    assert (new.storage, new.settings.karmada_etcd_host_path) == ("host path", "/var/lib/karmada")
    assert "emptyDir" not in json.dumps(workloads.workload(new, "etcd", {}))
    assert storage(made(), recorded=new).fixed() == new.fixed()
    assert storage(made(), recorded=made()).storage == "emptyDir"
    assert storage(made(etcd_claim_size="1Gi")).storage == "claim"


def test_the_account_of_a_member_that_left_the_list_is_named():
    one = made(members={"east": "east.conf"})
    registered = [item for name in ("east", "west") for item in members.in_karmada(one, name, {}, "ca", [None, None])]
    [text] = members.of_unlisted(one, [item for item in registered if item["kind"] == "Secret"])
    assert text.startswith(
        "west has left slipway_karmada_members, and keeps the account karmada-cluster/karmada-system."
    )
