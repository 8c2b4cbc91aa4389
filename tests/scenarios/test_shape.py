"""One cluster with most options on: dual stack, load balancers, OIDC, hardening, patches, add-ons. In order."""

import base64
import json
import time

import pytest
import yaml
from scenarios import issuer as oidc
from scenarios.harness import BUSYBOX, Lab, eventually

FLOATING, BALANCERS = "10.77.0.250", ["lb1", "lb2"]
WIDGETS = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
"""
SHOP = """
{apiVersion: example.com/v1, kind: Widget, metadata: {name: first, namespace: shop}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Secret, metadata: {name: till, namespace: shop}, stringData: {word: hunter2}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: sign, namespace: shop}, data: {text: shut}}
"""


def offer_from_a_repository(lab, host, package):
    """The host loses the package, and gets a repository on its own disk that has it."""
    lab.offer_packages(host, package)
    lab.ssh(host, f"dpkg --purge {package}")


def holders(lab, hosts=BALANCERS):
    return [host for host in hosts if FLOATING in lab.ssh(host, "ip address")]


@pytest.fixture(scope="module")
def lab():
    made = Lab(1, 2)
    for host in BALANCERS:
        made.do("add", host)
    return made


@pytest.fixture(scope="module")
def issuer(lab, tmp_path_factory):
    running = oidc.Issuer(tmp_path_factory.mktemp("issuer"))
    yield running
    running.stop()


def test_check_predicts_the_install_and_a_second_run_changes_nothing(lab, issuer, tmp_path_factory):
    shop = tmp_path_factory.mktemp("addons") / "shop.yaml"
    shop.write_text(SHOP)
    offer_from_a_repository(lab, "lb2", "keepalived")
    lab.ssh("lb1", "ufw allow 22/tcp && ufw --force enable")
    lab.ssh("lb2", "systemctl start firewalld")
    lab.set(
        slipway_pod_cidr="10.244.0.0/16, fd00:10::/56",
        slipway_service_cidr="10.96.0.0/12, fd00:20::/112",
        slipway_api_balancer="external",
        slipway_api_endpoint=f"{FLOATING}:8443",
        slipway_oidc_issuer_url=oidc.URL,
        slipway_oidc_client_id="kubectl",
        slipway_oidc_ca=issuer.ca,
        slipway_pod_security="baseline",
        slipway_kubeadm_patches_json6902=[
            {
                "kind": "ClusterConfiguration",
                "patch": "[{op: add, path: /apiServer/certSANs/-, value: api.example.test}]",
            }
        ],
        slipway_static_pod_patches=[{"target": "kube-scheduler", "patch": {"metadata": {"labels": {"tier2": "x"}}}}],
        slipway_addons=[
            {"name": "widgets", "manifest": WIDGETS},
            {"manifest": str(shop), "patches": [{"kind": "ConfigMap", "data": {"text": "open"}}]},
            {"name": "old", "manifest": "absent.yaml", "kubernetes": "<1.33"},
        ],
    )
    own = {
        "m1": {"kind": "ClusterConfiguration", "apiServer": {"extraArgs": {"event-ttl": "3h"}}},
        "w1": {"kind": "KubeletConfiguration", "maxPods": 77},
    }
    lab.edit(
        "hosts.yml", lambda groups: groups["nodes"]["hosts"]["w1"].update(slipway_node_kubeadm_patches=[own["w1"]])
    )
    lab.edit(
        "hosts.yml", lambda groups: groups["masters"]["hosts"]["m1"].update(slipway_node_kubeadm_patches=own["m1"])
    )

    run = lab.predicted()
    assert "install package keepalived" in run.of("lb2")
    assert "hunter2" not in run.output + run.diff
    assert len(holders(lab)) == 1
    assert lab.ssh("w1", "pidof haproxy", check=False) == ""
    assert lab.play().changed == 0


def test_a_node_s_patch_is_seen_on_that_node_alone(lab):
    pods = {node["metadata"]["name"]: node["status"]["capacity"]["pods"] for node in lab.get("nodes")["items"]}
    assert pods == {"m1": "110", "w1": "77", "w2": "110"}
    assert "--event-ttl=3h" in lab.ssh("m1", "pgrep -a kube-apiserver")
    assert "event-ttl" not in lab.kubectl("-n kube-system get configmap kubeadm-config -o yaml")
    assert lab.get("-n kube-system pod kube-scheduler-m1")["metadata"]["labels"]["tier2"] == "x"
    assert lab.kubectl("get --raw /readyz --tls-server-name api.example.test") == "ok"


def test_traffic_passes_in_both_families(lab):
    for name, node in (("server", "w1"), ("client", "w2")):
        lab.start_pod(name, node)
    lab.kubectl("exec server -- sh -c 'mkdir /tmp/w && echo hello >/tmp/w/index.html && httpd -p 8080 -h /tmp/w'")
    spec = {"selector": {"run": "server"}, "ports": [{"port": 8080}], "ipFamilyPolicy": "RequireDualStack"}
    lab.kubectl(
        "apply -f -",
        stdin=json.dumps({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "both"}, "spec": spec}),
    )
    ips = [each["ip"] for each in lab.get("pod server")["status"]["podIPs"]] + lab.get("service both")["spec"][
        "clusterIPs"
    ]
    assert [":" in ip for ip in ips] == [False, True, False, True]
    for url in (f"http://[{ip}]:8080" if ":" in ip else f"http://{ip}:8080" for ip in ips):
        eventually(lambda url=url: lab.kubectl(f"exec client -- wget -T 3 -qO- {url}") == "hello", 30)


def test_a_token_of_the_issuer_logs_in(lab, issuer):
    def whoami(**claims):
        options = f"--server https://{FLOATING}:8443 --certificate-authority /etc/kubernetes/pki/ca.crt"
        return lab.kubectl(f"--kubeconfig /dev/null {options} --token {issuer.token(**claims)} auth whoami 2>&1; true")

    assert "dev@example.test" in eventually(lambda: whoami(aud="kubectl", email="dev@example.test"))
    assert "oidc:system:masters" in whoami(aud="kubectl", email="dev@example.test", groups=["system:masters"])
    assert "Unauthorized" in whoami(aud="another", email="dev@example.test")


def test_a_secret_in_etcd_is_ciphertext(lab):
    assert base64.b64decode(lab.get("-n shop secret till")["data"]["word"]) == b"hunter2"
    stored = base64.b64decode(lab.etcdctl("get /registry/secrets/shop/till")["kvs"][0]["value"])
    assert stored.startswith(b"k8s:enc:secretbox:v1:")
    assert b"hunter2" not in stored


def test_pod_security_refuses_a_privileged_pod(lab):
    assert 'violates PodSecurity "baseline' in lab.kubectl(f"run bad --image={BUSYBOX} --privileged 2>&1; true")


def test_addons_are_patched_and_put_back_and_patches_can_be_taken_away(lab):
    assert lab.get("-n shop configmap sign")["data"] == {"text": "open"}
    lab.kubectl("-n shop delete widget first")
    lab.set(slipway_static_pod_patches=None)
    run = lab.predicted()
    assert {action for action in run.of("m1") if action.startswith(("restart", "store"))} == {
        "restart kube-scheduler",
        "store addon.shop",
    }
    assert lab.get("-n shop widget first")
    assert "tier2" not in lab.ssh("m1", "cat /etc/kubernetes/manifests/kube-scheduler.yaml")


def test_a_field_that_kubeadm_lacks_restarts_nothing(lab):
    before = lab.processes("m1")
    run = lab.play("--limit", "m1", fails=True, slipway_kubeadm_patches="{kind: KubeletConfiguration, maxPodz: 5}")
    assert "KubeletConfiguration has no field maxPodz" in run.text
    assert lab.processes("m1") == before
    assert "maxPodz" not in lab.ssh("m1", "cat /etc/slipway/kubeadm.yaml")


def test_the_load_balancers_follow_the_masters(lab):
    def backends():
        return [lab.ssh(host, "grep -c ':6443' /etc/slipway/load-balancer.cfg") for host in BALANCERS]

    lab.do("add", "m2")
    lab.play("--limit", "m2")
    assert backends() == ["2", "2"]
    assert "event-ttl" not in lab.ssh("m2", "pgrep -a kube-apiserver")
    assert lab.kubectl("--server https://10.77.0.12:6443 -n shop get secret till -o name", "m2") == "secret/till"
    lab.remove("m2")
    lab.unlist("m2")
    assert backends() == ["1", "1"]


def test_the_cluster_survives_the_loss_of_the_active_balancer(lab):
    [active] = holders(lab)
    [other] = set(BALANCERS) - {active}
    lab.do("stop", active)
    lost = time.monotonic()
    eventually(lambda: lab.kubectl("--request-timeout=1s get --raw /readyz"), 15, 0.1)
    print(f"--- the API answered {time.monotonic() - lost:.1f} s after the active balancer was lost")
    assert holders(lab, [other]) == [other]
    # Past the time after which a kubelet that lost the API would be marked.
    while time.monotonic() < lost + 55:
        assert lab.ready_nodes() == ["m1", "w1", "w2"]
        time.sleep(2)
    lab.start_pod("afterwards", "w2")
    lab.do("start", active)
    assert lab.play().changed == 0
    assert holders(lab) == [other]


def test_a_reset_takes_the_balancers_down_too(lab):
    lab.play(playbook="playbooks/reset.yml", slipway_confirm="kubernetes")
    assert holders(lab) == []
    assert [lab.ssh(host, "ls /etc/slipway /etc/systemd/system/slipway*", check=False) for host in BALANCERS] == [
        "",
        "",
    ]


def test_an_ipv6_cluster_in_a_cloud_with_no_controller_yet():
    lab = Lab(1, 1, "1.33")
    lab.set(
        slipway_pod_cidr="fd00:10::/56",
        slipway_service_cidr="fd00:20::/112",
        slipway_kube_proxy_mode="nftables",
        slipway_cloud_provider="OpenStack",
        slipway_cloud_config="[Global]\npassword=hunter2\n",
    )
    run = lab.play("-vvv", "--diff")
    assert "Closed to pods until a cloud controller initialises them - m1, w1." in run.text
    assert "hunter2" not in run.output
    assert b"hunter2" in base64.b64decode(lab.get("-n kube-system secret cloud-config")["data"]["cloud.conf"])
    assert yaml.safe_load(lab.get("-n kube-system configmap kube-proxy")["data"]["config.conf"])["mode"] == "nftables"
    assert lab.play().changed == 0
    # What the cloud's controller would do.
    lab.kubectl("taint nodes --all node.cloudprovider.kubernetes.io/uninitialized-")
    assert "and DNS answers" in lab.play().text
    lab.verify()
