"""render.yml through real Ansible, with inventories as people write them."""

import json
import subprocess
from dataclasses import replace

import pytest
import yaml
from scenarios import charts

from plugins.plugin_utils.operations import render as render_operation
from plugins.plugin_utils.planning.plan import Inputs
from unit import builders, networks
from unit.estate import Estate
from unit.programs import ROOT, ansible, vault

CLEAN = """\
all:
  vars:
    slipway_version: 1.34.3
    slipway_cni: routed
    slipway_pod_cidr: [10.200.0.0/16]
    slipway_cert_sans: [api.example, 192.0.2.99]
    slipway_audit_policy: false
    slipway_embedded_registry: false
    slipway_pod_security: baseline
masters: {hosts: {m1: {slipway_node_ip: 192.0.2.11}}}
nodes: {hosts: {192.0.2.21: , 192.0.2.22: }}
"""
VARS = """
[all:vars]
slipway_version = v1.34.3\x20
slipway_cni=Routed
slipway_pod_cidr=" 10.200.0.0/16 "
slipway_cert_sans=API.example, 192.0.2.99,
slipway_audit_policy="false"
slipway_embedded_registry=No
slipway_pod_security=BASELINE
"""
RESPELLINGS = {
    "Ansible's range, a port, CRLF": "[masters]\nm1 ansible_host=192.0.2.11\n[nodes]\n192.0.2.[21:22]:2222" + VARS,
    "sealos's range": "[masters]\nm1:2222 ansible_host=192.0.2.11\n[nodes]\n192.0.2.21-192.0.2.22:2222" + VARS,
    "kubespray's groups and ip": (
        "[all]\nm1 ansible_host=203.0.113.1"
        " ip=192.0.2.11\n[kube_control_plane]\nm1\n[etcd:children]\nkube_control_plane\n[kube_node]\n192.0.2.21-22"
        + VARS
    ),
}


def render(folder, inventory, *arguments, name="hosts.ini", fails=False):
    (folder / name).write_text(inventory, newline="")
    words = ["-i", name, "-e", "slipway_render_dir=out", *arguments]
    done = ansible("ansible-playbook", ROOT / "playbooks/render.yml", *words, folder=folder)
    said = " ".join((done.stdout + done.stderr).split())
    assert bool(done.returncode) == fails, said
    out = folder / "out"
    return {str(path.relative_to(out)): path.read_text() for path in out.rglob("*") if path.is_file()}, said


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    return folder, render(folder, CLEAN, name="hosts.yml")[0]


def test_kubeadm_accepts_each_host_s_file(clean, newest_kubeadm):
    configs = {name: text for name, text in clean[1].items() if name.endswith("/kubeadm.yaml")}
    assert sorted(configs) == [f"hosts/{host}/kubeadm.yaml" for host in ("192.0.2.21", "192.0.2.22", "m1")]
    for text in configs.values():
        assert newest_kubeadm.attempt("config", "validate", config=text).stdout == "ok\n"
    join = next(each for each in yaml.safe_load_all(configs["hosts/192.0.2.21/kubeadm.yaml"]) if "discovery" in each)
    assert "name" not in join["nodeRegistration"]
    assert "cni.yaml" not in clean[1]


def test_the_folder_is_private_and_never_overwritten(clean):
    folder, files = clean
    assert {path.stat().st_mode & 0o777 for path in (folder / "out", *(folder / "out").rglob("*"))} == {0o700, 0o600}
    after, said = render(folder, CLEAN.replace("10.200", "10.201"), name="hosts.yml", fails=True)
    assert "exists, and is never overwritten" in said
    assert after == files


@pytest.mark.parametrize("case", RESPELLINGS)
def test_respellings_render_the_same(clean, tmp_path, case):
    text = RESPELLINGS[case]
    assert render(tmp_path, text.replace("\n", "\r\n") if "CRLF" in case else text)[0] == clean[1]


def test_a_range_s_hosts_get_its_variables_and_follow_a_limit(tmp_path):
    inventory = RESPELLINGS["sealos's range"].replace(":2222\n[all", " slipway_node_taints=a=b:NoSchedule\n[all")
    (tmp_path / "host_vars").mkdir()
    (tmp_path / "host_vars/192.0.2.21-192.0.2.22.yml").write_text("slipway_node_name: w{{ inventory_hostname[-2:] }}\n")
    files, _ = render(tmp_path, inventory, "--limit", "nodes")
    assert {name.split("/")[1] for name in files} == {"192.0.2.21", "192.0.2.22"}
    assert "name: w22\n" in files["hosts/192.0.2.22/kubeadm.yaml"]
    assert "effect: NoSchedule" in files["hosts/192.0.2.22/kubeadm.yaml"]


def test_vaulted_values_are_read_and_no_secret_is_written(tmp_path, upstream):
    def vaulted(text):
        options = ["encrypt_string", "--vault-password-file=pass", "--name=x", text]
        return ansible("ansible-vault", *options, folder=tmp_path).stdout.partition("x:")[2]

    (tmp_path / "pass").write_text("open")
    (tmp_path / "base.yaml.j2").write_text(
        "kind: ClusterConfiguration\napiServer: {certSANs: [{{ cluster_name }}.test]}\n"
    )
    (tmp_path / "till.yaml").write_text("{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {b: hunter2}}")
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars/all.yml").write_text(
        f"slipway_cni: flannel\nslipway_cni_source: {upstream}/kube-flannel-v0.28.9.yml\nslipway_cluster_name:"
        f" {vaulted('prod')}\nslipway_cloud_config: {vaulted('password=hunter2')}\nslipway_cloud_provider:"
        " openstack\nslipway_addons: till.yaml\nslipway_kubeadm_file: base.yaml.j2\nslipway_registries: {r.example:"
        " {username: u, password: hunter2}}\nslipway_http_proxy: u:hunter2@p.example\nslipway_api_balancer:"
        " external\nslipway_api_endpoint: 192.0.2.250\n"
    )
    inventory = RESPELLINGS["sealos's range"] + "[load_balancers]\n192.0.2.201-192.0.2.202\n"
    files, said = render(tmp_path, inventory, "--vault-password-file=pass", "-vvv", "--diff")
    assert {"cni.yaml", "cloud.yaml", "addons/02-till.yaml", "hosts/192.0.2.202/etc/slipway/floating.conf"} <= set(
        files
    )
    assert "- prod.test\n" in files["hosts/m1/kubeadm.yaml"]
    assert "10.200.0.0/16" in files["cni.yaml"]
    everything = said + "".join(files.values())
    encoded = subprocess.check_output(["base64"], input=b"password=hunter2").decode()[:16]
    assert [secret for secret in ("hunter2", encoded) if secret in everything] == []


def test_what_kubespray_would_have_acted_on_is_named(tmp_path):
    theirs = "kube_pods_subnet=10.233.64.0/18\nkube_service_addresses=10.233.0.0/18\nkube_encrypt_secret_data=false\n"
    inventory = RESPELLINGS["kubespray's groups and ip"] + theirs + "container_manager=containerd\n"
    _, said = render(tmp_path, inventory, "--check")
    assert "kube_service_addresses 10.233.0.0/18 has no effect here. Set slipway_service_cidr." in said
    assert "Set slipway_encrypt_secrets." in said
    assert [name for name in ("kube_pods_subnet", "container_manager") if name in said] == []
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("192.0.2.9-192.0.2.2", "runs backwards. Write 192.0.2.2-192.0.2.9."),
        ("192.0.2.9-192.0.2.300", "is not a range"),
        ("10.0.0.0-10.255.255.255", "the limit is 5,000"),
        ("w[1:5000]", "the limit is 5,000"),
        ("w1 ansible_host=192.0.2.11", "m1, w1 would share the address 192.0.2.11"),
    ],
)
def test_a_wrong_inventory_is_refused_by_its_cause(tmp_path, nodes, words):
    files, said = render(tmp_path, f"[masters]\nm1 ansible_host=192.0.2.11\n[nodes]\n{nodes}{VARS}", fails=True)
    assert words in said
    assert files == {}


def test_an_empty_kubeadm_file_is_not_taken_for_none(tmp_path):
    (tmp_path / "base.yaml").write_text("\n")
    _, said = render(tmp_path, CLEAN, "-e", "slipway_kubeadm_file=base.yaml", name="hosts.yml", fails=True)
    assert "slipway_kubeadm_file is an empty file" in said


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("remove_anonymous_access=true", "remove_anonymous_access has no effect here, so the cluster is weaker"),
        ("tls_min_version=VersionTLS13", "Give --tls-min-version"),
        ("slipway_backup_command=ship", "would carry the cluster's keys off the masters unencrypted"),
        ("slipway_runtime=crio\nslipway_registries={'_default': {'mirrors': ['m.example']}}", "CRI-O has no entry"),
    ],
)
def test_what_site_would_refuse_of_a_new_cluster_is_refused(tmp_path, more, words):
    assert words in render(tmp_path, RESPELLINGS["kubespray's groups and ip"] + more, fails=True)[1]


BASE = "[masters]\nm1 ansible_host=192.0.2.11\n[all:vars]\nslipway_version=1.34.3\nslipway_cni=routed\n"


def test_vaulted_manifests_and_values_are_opened(tmp_path, monkeypatch):
    networks.put_helm_on_path(monkeypatch)
    (tmp_path / "config.yaml").write_text(json.dumps(charts.config("a", text="opened")))
    (tmp_path / "values.yaml").write_text("greeting: unsealed")
    option = vault(tmp_path, "config.yaml", "values.yaml")
    entries = ["config.yaml", {"chart": str(charts.shop(tmp_path / "shop")), "values": "values.yaml"}]
    given = ["-e", json.dumps({"slipway_addons": entries, "slipway_cache_dir": "cache"})]
    assert render(tmp_path, BASE, *given, fails=True)[1].count("is encrypted with Ansible Vault") >= 2
    files, _ = render(tmp_path, BASE, *given, option)
    assert ("opened" in files["addons/01-config.yaml"], "unsealed" in files["addons/02-shop.yaml"]) == (True, True)
    assert not any(b"unsealed" in path.read_bytes() for path in tmp_path.glob("cache/**/*") if path.is_file())


@pytest.mark.parametrize(
    ("text", "words"), [("{{ .Status }} hunter2", "!unsafe"), ("{{ absent }} hunter2", "'absent'")]
)
def test_a_template_that_fails_in_an_add_on_is_named_and_not_quoted(tmp_path, text, words):
    (tmp_path / "group_vars").mkdir()
    entries = ["a.yaml", {"name": "alerts", "chart": "c", "values": {"mail": {"subject": text}}}]
    (tmp_path / "group_vars/all.yml").write_text(json.dumps({"slipway_addons": entries}))
    said = render(tmp_path, BASE, fails=True)[1]
    assert ("at alerts > values > mail > subject" in said, words in said, "hunter2" in said) == (True, True, False)


def test_ansible_s_older_name_for_an_address_and_kubespray_s_bastion_are_heeded(tmp_path):
    hosts = "bastion\n[kube_control_plane]\nm1 ansible_ssh_host=192.0.2.17 access_ip=192.0.2.18 gvisor_enabled=true\n"
    files, said = render(tmp_path, hosts + BASE[BASE.index("[all:vars]") :])
    assert "advertiseAddress: 192.0.2.17" in files["hosts/m1/kubeadm.yaml"]
    assert ("access_ip, gvisor_enabled have no effect" in said, "ProxyJump" in said) == (True, True)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"containerd_dir": "/srv/a", "kubelet_dir": "/srv/a/b"}, "overlap"),
        ({"embedded_registry": True}, "is filled from a bundle"),
        ({"sysctls": {"net.ipv4.ip_forward": 0}}, "a node needs 1"),
        ({"node_name": "same"}, "same"),
        # Only the hosts could speak against these.
        ({"runtime": "host-containerd", "reserved": {"cpu": 8, "memory": "64Gi"}, "kube_proxy_mode": "nftables"}, None),
        ({"runtime": "host-crio", "api_balancer": "ipvs", "sysctls": {"net.netfilter.nf_log_all_netns": 1}}, None),
        ({"pod_cidr": "10.8.0.0/16,fd00:8::/56", "service_cidr": "10.9.0.0/24,fd00:9::/112"}, None),
    ],
)
def test_render_refuses_what_site_would_whatever_the_hosts(given, words):
    estate = Estate().setting(**given)
    inputs = Inputs(estate.spec(), {}, {}, replace(builders.artifacts(), offline=False), estate.now)
    said = " ".join(finding.text for finding in render_operation._refusals_of_site(inputs))
    assert words in said if words else not said
