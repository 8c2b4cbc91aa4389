"""Karmada on a cluster with a DNS domain of its own. The tests run in order."""

import base64
import json
import os
import subprocess
from pathlib import Path

import pytest
from scenarios.harness import BUSYBOX, LAB, Lab, eventually
from scenarios.upstream import Upstream
from slipway_lab import bundle, debian, karmada
from unit import builders

from plugins.plugin_utils.controller import bundle_files

INSTALL, REMOVE = "playbooks/karmada.yml", "playbooks/karmada_remove.yml"
STOCK_ONLY = {name: {"replicas": 0} for name in karmada.COMPONENTS}
ETCD = {"etcd": {"replicas": 3}}
SHOP = f"""
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {{name: shop}}
spec:
  resourceSelectors: [{{apiVersion: apps/v1, kind: Deployment, name: shop}}]
  placement: {{clusterAffinity: {{clusterNames: [first]}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: shop}}
spec:
  replicas: 2
  selector: {{matchLabels: {{app: shop}}}}
  template:
    metadata: {{labels: {{app: shop}}}}
    spec: {{containers: [{{name: shop, image: "{BUSYBOX}", command: [sleep, "9999"]}}]}}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("karmada")


@pytest.fixture(scope="module")
def lab(folder):
    if not os.environ.get("SLIPWAY_UPSTREAM_DIR"):
        pytest.skip("SLIPWAY_UPSTREAM_DIR does not name a folder with Karmada's CRDs")
    made = Lab(1, 2)
    made.set(slipway_dns_domain="example.test")
    made.play(slipway_kubeconfig_file=str(folder / "host.conf"))
    made.set(
        slipway_karmada_crds=f"{os.environ['SLIPWAY_UPSTREAM_DIR']}/karmada-v{karmada.VERSION}/crds",
        slipway_karmada_kubeconfig_file=str(folder / "karmada.conf"),
        slipway_karmada_components=STOCK_ONLY | ETCD,
    )
    made.kubectl("create namespace karmada-system")
    made.kubectl("-n karmada-system create configmap mine")
    return made


@pytest.fixture(scope="module")
def before(lab):
    return census(lab)


def census(lab):
    kinds = "deployments,statefulsets,daemonsets,services,secrets,configmaps,pdb,pvc,pv,clusterroles,crds"
    listed = lab.get(f"{kinds} -A")["items"]
    return {(each["kind"], each["metadata"]["name"], each["metadata"]["uid"]) for each in listed}


def kubectl(config, *words, stdin=""):
    """From the controller, as a user would."""
    program = subprocess.check_output([LAB, "programs"], text=True).strip() + "/kubectl"
    command = [LAB, "run", program, f"--kubeconfig={config}", f"--cache-dir={config}.cache", *words]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def ready_pods(lab, namespace="karmada-system"):
    pods = lab.get(f"-n {namespace} pods")["items"]
    assert all(status["ready"] for pod in pods for status in pod["status"]["containerStatuses"])
    return sorted(pod["spec"]["containers"][0]["name"] for pod in pods)


def test_with_stock_images_the_api_runs_with_all_crds(lab, folder, before):
    run = lab.predicted("-vvv", playbook=INSTALL)
    assert "PRIVATE KEY" not in run.output + run.diff
    assert "LS0tLS1CRUdJTi" not in run.output + run.diff
    assert ready_pods(lab) == ["apiserver", "etcd", "etcd", "etcd", "kube-controller-manager"]
    crds = json.loads(kubectl(folder / "karmada.conf", "get", "crds", "-o", "json"))["items"]
    conditions = [{each["type"]: each["status"] for each in crd["status"]["conditions"]} for crd in crds]
    assert [each["Established"] for each in conditions] == ["True"] * 19
    urls = [crd["spec"]["conversion"].get("webhook", {}).get("clientConfig", {}).get("url") for crd in crds]
    assert list(filter(None, urls)) == ["https://karmada-webhook.karmada-system.svc.example.test:443/convert"] * 2
    # Only kube-controller-manager can finish this.
    kubectl(folder / "karmada.conf", "create", "namespace", "brief")
    kubectl(folder / "karmada.conf", "delete", "namespace", "brief", "--timeout=60s")
    assert lab.play(playbook=INSTALL).changed == 0


def test_with_no_storage_set_its_data_outlasts_all_pods_of_etcd(lab, folder):
    config = folder / "karmada.conf"
    kubectl(config, "create", "configmap", "kept")
    pods = "-n karmada-system pod karmada-etcd-0 karmada-etcd-1 karmada-etcd-2"

    def uids():
        return {pod["metadata"]["uid"] for pod in lab.get(pods)["items"]}

    old = uids()
    # kubectl 1.34 can wait for ever on a pod that its StatefulSet has already made again.
    lab.kubectl(f"delete {pods} --grace-period=1 --wait=false")
    eventually(lambda: uids().isdisjoint(old))
    lab.kubectl("-n karmada-system rollout status statefulset karmada-etcd --timeout=120s")
    # A write, which the API server's cache cannot answer.
    eventually(lambda: kubectl(config, "delete", "configmap", "kept", "--request-timeout=10s"))
    lab.kubectl("-n karmada-system wait pods --all --for=condition=Ready --timeout=120s")


def test_a_component_that_does_not_start_is_named_with_its_words(lab, folder):
    broken = STOCK_ONLY | ETCD | {"kube-controller-manager": {"args": {"no-such-flag": 1}}}
    run = lab.play(playbook=INSTALL, fails=True, slipway_karmada_components=broken)
    assert "Deployment karmada-kube-controller-manager keeps exiting" in run.text
    assert "unknown flag: --no-such-flag" in run.text
    assert "etcd's replicas 1, but this instance's data has 3" in (
        lab.play(playbook=INSTALL, fails=True, slipway_karmada_components=STOCK_ONLY).text
    )
    assert lab.predicted(playbook=INSTALL).of("m1") == {"apply Deployment karmada-kube-controller-manager"}


def test_a_second_instance_is_made_through_a_kubeconfig_with_an_external_etcd(lab, folder):
    files = {
        name: base64.b64decode(text).decode()
        for name, text in lab.get("-n karmada-system secret karmada-pki")["data"].items()
    }
    variables = {
        "slipway_karmada_name": "second",
        "slipway_karmada_host_kubeconfig": str(folder / "host.conf"),
        "slipway_karmada_kubeconfig_file": str(folder / "second.conf"),
        "slipway_karmada_address": "10.77.0.101",
        "slipway_karmada_etcd_endpoints": "karmada-etcd-0.karmada-etcd.karmada-system.svc.example.test",
        "slipway_karmada_etcd_ca": files["etcd-ca.crt"],
        "slipway_karmada_etcd_cert": files["etcd-client.crt"],
        "slipway_karmada_etcd_key": files["etcd-client.key"],
        "slipway_karmada_components": STOCK_ONLY
        | {
            name: {"image": f"registry.k8s.io/{name}:v1.34.3"} for name in ("kube-apiserver", "kube-controller-manager")
        },
        # No host may be contacted.
        "ansible_port": 9,
    }
    lab.play(playbook=INSTALL, **variables)
    kubectl(folder / "second.conf", "create", "configmap", "only-here")
    assert "only-here" not in kubectl(folder / "karmada.conf", "get", "configmaps")
    assert "tls-server-name" not in (folder / "second.conf").read_text()
    lab.predicted(playbook=REMOVE, slipway_confirm="second", **variables)
    assert ready_pods(lab) == ["apiserver", "etcd", "etcd", "etcd", "kube-controller-manager"]
    assert not (folder / "second.conf").exists()


def test_removal_keeps_the_data_for_the_next_install(lab, folder, before):
    kubectl(folder / "karmada.conf", "create", "configmap", "kept")
    assert "add -e slipway_confirm=karmada" in lab.play(playbook=REMOVE, fails=True).text
    lab.play(playbook=REMOVE, slipway_confirm="karmada")
    after = census(lab)
    assert before <= after
    assert {kind for kind, _, _ in after - before} == {"PersistentVolume", "PersistentVolumeClaim", "ConfigMap"}
    lab.play(playbook=INSTALL)
    assert "kept" in kubectl(folder / "karmada.conf", "get", "configmaps")


def test_with_karmada_s_own_programs_a_deployment_reaches_a_member(lab, folder):
    programs = karmada.programs_in(Path(os.environ.get("SLIPWAY_KARMADA_PROGRAMS") or "/nonexistent"))
    if set(karmada.COMPONENTS) - {"descheduler"} - set(programs):
        pytest.skip(f"SLIPWAY_KARMADA_PROGRAMS does not name a folder with Karmada's {', '.join(karmada.COMPONENTS)}")
    config = folder / "karmada.conf"
    lab.set(
        slipway_bundle=str(karmada.with_images(Path(lab.settings()["slipway_bundle"]), programs, folder / "bundle")),
        slipway_karmada_components=ETCD | {"descheduler": {"replicas": int("descheduler" in programs)}},
        slipway_karmada_feature_gates="Failover=true",
        slipway_karmada_members={"first": str(folder / "host.conf")},
    )
    lab.predicted(playbook=INSTALL)
    assert set(ready_pods(lab)) == {"apiserver", "etcd", "kube-controller-manager", *programs}
    print(kubectl(config, "get", "clusters"))

    kubectl(config, "apply", "-f", "-", stdin=SHOP)
    eventually(lambda: lab.get("deployment shop")["status"].get("readyReplicas") == 2)
    eventually(lambda: kubectl(config, "get", "deployment", "shop", "-o", "jsonpath={.status.readyReplicas}") == "2")
    print(lab.kubectl("get pods -A -o wide"), kubectl(config, "get", "resourcebindings.v1alpha1.work.karmada.io"))
    assert "w1" in kubectl(
        config, "get", "--raw", "/apis/cluster.karmada.io/v1alpha1/clusters/first/proxy/api/v1/nodes"
    )
    assert lab.play(playbook=INSTALL).changed == 0
    kubectl(config, "delete", "deployment", "shop")
    eventually(lambda: "shop" not in lab.kubectl("get deployments"))


def test_removal_with_the_data_leaves_the_cluster_as_it_was(lab, before):
    lab.predicted(playbook=REMOVE, slipway_confirm="karmada", slipway_karmada_delete_data=True)
    after = census(lab)
    assert before <= after
    # What Karmada's own controllers put in a member stays there.
    assert {name for _, name, _ in after - before} <= {"kube-root-ca.crt", "karmada-impersonator"}
    assert lab.play(playbook=REMOVE, slipway_confirm="karmada").changed == 0


def test_the_bundle_playbook_packs_the_crds_and_images(tmp_path, request):
    if not os.environ.get("SLIPWAY_UPSTREAM_DIR"):
        pytest.skip("SLIPWAY_UPSTREAM_DIR does not name a folder with Karmada's CRDs")
    # Of a version with no pinned checksums, which the lab's builds would not match.
    lab = Lab(1, 0, "1.33")
    # To copy an image, any program in it will do.
    programs = dict.fromkeys(karmada.COMPONENTS, debian.unpack("trixie", bundle.STABLE).find("busybox"))
    sites = Upstream(
        tmp_path, karmada.with_images(Path(lab.settings()["slipway_bundle"]), programs, tmp_path / "served")
    )
    request.addfinalizer(sites.stop)
    sites.start()
    lab.set(**sites.settings(), slipway_bundle=str(tmp_path / "new"), slipway_karmada=True)
    crds = f"{os.environ['SLIPWAY_UPSTREAM_DIR']}/karmada-v{karmada.VERSION}/crds"
    lab.play(playbook="playbooks/bundle.yml", slipway_karmada_crds=crds)
    assert "is intact, and fits the settings" in lab.play(playbook="playbooks/bundle.yml").text
    held = bundle_files.read_folder(tmp_path / "new", builders.settings())
    assert len(held.references("karmada")) == 4
    assert [len(json.loads(Path(each.path).read_text())) for each in held.files if each.kind == "crds"] == [19]
