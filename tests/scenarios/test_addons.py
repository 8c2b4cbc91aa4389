"""Add-ons from a bundle, through their whole life. In order."""

import base64
import gzip
import json
import shutil
import subprocess

import pytest
from scenarios import charts
from scenarios.harness import LAB, Lab, eventually
from scenarios.upstream import PASSWORD, REGISTRY, serving
from slipway_lab import addon_images, brought, conda

from plugins.plugin_utils.controller import skopeo
from plugins.plugin_utils.formats.sources import Registry

SHOP = {"chart": f"oci://{REGISTRY}/charts/shop", "version": "1.0.0", "namespace": "shop"}
BUILT_IN = [
    "metrics-server",
    {"name": "metallb", "addresses": "10.77.0.250-10.77.0.252"},
    {"name": "local-path", "path": "/var/volumes"},
    "node-local-dns",
]
LACKING = [name for addon in addon_images.NAMES for name in brought.lacking(addon)]
with_programs = pytest.mark.skipif(bool(LACKING), reason=f"{brought.VARIABLE} lacks {', '.join(LACKING)}")


def build(folder):
    """A cluster that has only the bundle which the playbook made, with the chart from a registry."""
    lab = Lab(1, 2)
    with serving(folder / "upstream", lab.settings()["slipway_bundle"]) as servers:
        helm = [LAB, "run", str(conda.helm())]
        subprocess.run([*helm, "package", charts.shop(folder / "shop"), f"--destination={folder}"], check=True)
        (folder / "auth").write_text(skopeo.auth_file(REGISTRY, Registry(username="puller", password=PASSWORD)))
        login = [f"--registry-config={folder}/auth", "--insecure-skip-tls-verify"]
        subprocess.run([*helm, "push", folder / "shop-1.0.0.tgz", f"oci://{REGISTRY}/charts", *login], check=True)
        lab.set(slipway_bundle=str(folder / "bundle"), slipway_cache_dir=str(folder / "cache"))
        addons = [SHOP, *([] if LACKING else BUILT_IN)]
        lab.play(playbook="playbooks/bundle.yml", slipway_addons=addons, **servers.settings())
    shutil.rmtree(folder / "shop")
    lab.play()
    return lab


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("addons")
    (folder / "upstream").mkdir()
    return build(folder)


def step(lab, *addons, **variables):
    """--check tells what the run does, and the next has nothing to do."""
    lab.set(slipway_addons=list(addons) or None)
    run = lab.predicted(**variables)
    assert run.changed
    assert lab.play().changed == 0
    return run


def names(lab, kinds, namespace="shop"):
    return set(lab.kubectl(f"-n {namespace} get {kinds} -o name").split()) - {"configmap/kube-root-ca.crt"}


def test_a_chart_is_installed_changed_shrunk_and_removed(lab):
    def releases():
        return [
            (each["name"], each["revision"], each["status"])
            for each in json.loads(lab.ssh("m1", "helm list -A -o json"))
        ]

    run = step(lab, SHOP | {"values": {"password": "first-hunter2"}})
    assert "create Deployment shop" in run.diff
    assert releases() == [("shop", "1", "deployed")]
    assert lab.get("-n shop job migrate")["status"]["succeeded"] == 1
    assert lab.get("-n shop deployment shop")["status"]["availableReplicas"] == 1

    values = {"password": "second-hunter2", "greeting": "goodbye"}
    run = step(lab, SHOP | {"values": values})
    assert "echo goodbye" in run.diff
    assert "change Secret shop" in run.diff
    assert "hunter2" not in run.diff + run.output

    run = step(lab, SHOP | {"values": values | {"extras": False}})
    assert "delete configmaps/banner in shop" in run.diff
    assert "keep, for want of slipway_confirm, PersistentVolumeClaim cache in shop" in run.diff
    claims = {"persistentvolumeclaim/cache", "persistentvolumeclaim/orders"}
    assert names(lab, "configmaps,pvc") == claims

    lab.kubectl("-n shop delete deployment shop")
    assert "store addon.shop" in lab.play().of("m1")
    assert names(lab, "deployments") == {"deployment.apps/shop"}

    lab.set(slipway_addons=None)
    run = lab.play()
    assert "The add-on shop is no longer listed" in run.text
    assert (run.changed, releases()) == (0, [("shop", "4", "deployed")])

    run = step(lab, {"name": "shop", "state": "absent"})
    assert "delete deployments/shop in shop" in run.diff
    assert (releases(), names(lab, "deployments,secrets,pvc")) == ([], claims)
    run = step(lab, {"name": "shop", "state": "absent"}, slipway_confirm="kubernetes")
    assert "delete PersistentVolumeClaim orders in shop" in run.diff
    assert names(lab, "pvc") == set()
    assert "addon.shop" not in lab.get("-n kube-system configmap slipway")["data"]


def test_a_manifest_is_pruned_of_all_but_what_moved_or_is_not_its_own(lab):
    borrowed = charts.config("coredns", note="mine")
    borrowed["metadata"]["namespace"] = "kube-system"
    kept, dropped, moved = (charts.config(name, a="b") for name in ("kept", "dropped", "moved"))
    lab.play(slipway_addons=[charts.addon("one", kept, dropped, moved, borrowed, charts.claim("data"))])
    run = step(lab, charts.addon("one", kept), charts.addon("two", moved))
    assert "delete configmaps/dropped in default" in run.diff
    assert "configmaps/moved" not in run.diff
    assert "PersistentVolumeClaim data in default left the add-on one" in run.text
    assert names(lab, "configmaps,pvc", "default") == {
        "configmap/kept",
        "configmap/moved",
        "persistentvolumeclaim/data",
    }
    assert "Corefile" in lab.get("-n kube-system configmap coredns")["data"]
    lab.set(slipway_addons=None)
    lab.play(
        slipway_addons=[{"name": name, "state": "absent"} for name in ("one", "two")], slipway_confirm="kubernetes"
    )
    assert names(lab, "configmaps,pvc", "default") == set()


def test_one_that_fails_names_its_pod_and_is_taken_up_again(lab):
    broken = [charts.addon("broken", charts.web("broken", "echo no database; exit 3"))]
    run = lab.play(fails=True, slipway_addons=broken, slipway_timeout=10)
    assert "addon.broken: Waited 10 s for Deployment broken: broken-" in run.text
    assert "said: no database" in run.text
    assert "store addon.broken" in lab.play("--check", slipway_addons=broken).of("m1")

    gone = {"name": "broken", "state": "absent"}
    run = lab.play(fails=True, slipway_addons=[gone, SHOP | {"values": {"migration": "echo table is locked; exit 4"}}])
    assert "Its hook's pod migrate-" in run.text
    assert "main exited with status 4" in run.text
    assert "table is locked" in run.text
    lab.play(slipway_addons=[gone, SHOP])
    assert names(lab, "deployments", "default") == set()
    lab.play(slipway_addons=[SHOP | {"state": "absent"}], slipway_confirm="kubernetes")


def test_a_chart_whose_removal_was_cut_off_is_repaired_when_it_is_listed_again(lab):
    lab.play(slipway_addons=[SHOP])
    claim = lab.get("-n shop pvc orders")["metadata"]["uid"]
    # As helm leaves it before it deletes the first object.
    [secret] = lab.get("-n shop secrets -l owner=helm")["items"]
    release = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"]))))
    release["info"]["status"] = secret["metadata"]["labels"]["status"] = "uninstalling"
    secret["data"]["release"] = base64.b64encode(base64.b64encode(gzip.compress(json.dumps(release).encode()))).decode()
    lab.kubectl("replace -f -", stdin=json.dumps(secret))
    step(lab, SHOP)
    assert [each["status"] for each in json.loads(lab.ssh("m1", "helm list -A -o json"))] == ["deployed"]
    assert lab.get("-n shop pvc orders")["metadata"]["uid"] == claim
    step(lab, SHOP | {"values": {"greeting": "again"}})


def test_an_object_of_a_chart_that_owns_a_claim_waits_for_a_confirmation(lab):
    uid = lab.get("-n shop configmap banner")["metadata"]["uid"]
    owned = charts.claim("owned")
    owned["metadata"]["ownerReferences"] = [{"apiVersion": "v1", "kind": "ConfigMap", "name": "banner", "uid": uid}]
    lab.kubectl("-n shop apply -f -", stdin=json.dumps(owned))
    absent = SHOP | {"state": "absent"}
    assert "keep, for want of slipway_confirm, configmaps/banner in shop" in step(lab, absent).diff
    assert {"configmap/banner", "persistentvolumeclaim/owned"} <= names(lab, "configmaps,pvc")
    step(lab, absent, slipway_confirm="kubernetes")
    eventually(lambda: names(lab, "configmaps,pvc") == set())
    lab.set(slipway_addons=None)


def test_kubelets_that_ask_for_their_certificates_get_them(lab):
    asking = {"slipway_node_kubelet_config": {"serverTLSBootstrap": True}}
    assert "approve the serving certificate of w1" in lab.predicted(**asking).of("m1")
    lab.start_pod("logs", "w1")
    lab.kubectl("logs logs")
    assert lab.play(**asking).changed == 0

    lab.ssh("w1", "rm /var/lib/kubelet/pki/kubelet-server-*; systemctl restart kubelet")
    words = "cannot reach the kubelet of w1"
    assert words in lab.play(playbook="playbooks/status.yml", fails=True, **asking).text
    assert words not in lab.play(**asking).text
    lab.ssh("w1", "iptables -I INPUT -p tcp --dport 10250 -j REJECT")
    assert words in lab.play(**asking).text
    lab.ssh("w1", "iptables -D INPUT -p tcp --dport 10250 -j REJECT")


@with_programs
def test_the_built_in_ones_work_by_name(lab):
    for host in ("m1", "w1", "w2"):
        # For a kernel with no dummy devices. The cache takes any that has this name.
        lab.ssh(host, "ip link add nodelocaldns type dummy || ip link add nodelocaldns type bridge")
    step(lab, *BUILT_IN)
    assert len(eventually(lambda: lab.kubectl("top nodes --no-headers")).splitlines()) == 3
    assert "kubelet-insecure-tls" not in lab.kubectl("-n kube-system get deployment metrics-server -o yaml")
    registered = lab.get("apiservice v1beta1.metrics.k8s.io")["spec"]
    assert ("caBundle" in registered, "insecureSkipTLSVerify" in registered) == (True, False)
    assert "--kubelet-certificate-authority" in lab.ssh("m1", "cat /etc/kubernetes/manifests/kube-apiserver.yaml")

    web = charts.web("web", "echo stored >/data/index.html; exec httpd -f -p 8080 -h /data")
    pod = web["spec"]["template"]["spec"]
    pod["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "web"}}]
    pod["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    lab.kubectl("apply -f -", stdin=json.dumps(web) + json.dumps(charts.claim("web")))
    lab.kubectl("expose deployment web --type=LoadBalancer --port=80 --target-port=8080")
    fetch = (
        "import urllib.request as u; print(u.build_opener(u.ProxyHandler({})).open('http://10.77.0.250',"
        " timeout=2).read())"
    )
    eventually(lambda: b"stored" in subprocess.run([LAB, "run", "python", "-c", fetch], capture_output=True).stdout)
    assert lab.get("pvc web")["status"]["phase"] == "Bound"
    assert "stored" in "".join(lab.ssh(host, "cat /var/volumes/*/index.html", check=False) for host in ("w1", "w2"))

    assert lab.kubectl("exec logs -- wget -qO- web.default.svc.cluster.local") == "stored"
    metrics = lab.kubectl("exec logs -- wget -qO- 10.77.0.101:9253/metrics")
    assert "coredns_cache_misses_total" in metrics


@with_programs
def test_metrics_outlast_new_certificates_and_a_reset_leaves_no_dns_rule(lab):
    def sampled():
        return [
            node["timestamp"]
            for node in json.loads(lab.kubectl("get --raw /apis/metrics.k8s.io/v1beta1/nodes"))["items"]
        ]

    before = lab.ssh("w1", "cat /etc/kubernetes/pki/kubelet.crt")
    lab.play(playbook="playbooks/renew_certs.yml")
    assert lab.ssh("w1", "cat /etc/kubernetes/pki/kubelet.crt") != before
    renewed = lab.ssh("m1", "date -u +%FT%TZ")
    eventually(lambda: len([moment for moment in sampled() if moment > renewed]) == 3)
    assert len(lab.kubectl("top nodes --no-headers").splitlines()) == 3

    lab.play(slipway_addons=[*BUILT_IN[:1], {"name": "metallb", "state": "absent"}, *BUILT_IN[2:]])
    assert names(lab, "pods", "metallb-system") == set()
    assert "NodeLocal" in lab.ssh("w1", "iptables-save")
    lab.play(playbook="playbooks/reset.yml", slipway_confirm="kubernetes")
    assert "nodelocal" not in lab.ssh("w1", "iptables-save; ip link").lower()
