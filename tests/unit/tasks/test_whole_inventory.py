"""Inventories that Ansible reads only in part, under real Ansible."""

import pytest

from unit.programs import ROOT, ansible

SETTINGS = {"group_vars/all.yml": "slipway_version: 1.34.3\nslipway_cni: none\n"}
HOSTS = {"hosts": "[masters]\nm1 ansible_host=192.0.2.11\n"}


def render(folder, files, *more, fails=False):
    for name, content in (SETTINGS | files).items():
        (folder / "inventory" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "inventory" / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    words = [ROOT / "playbooks/render.yml", "-i", "inventory", "-e", "slipway_render_dir=out", *more]
    done = ansible("ansible-playbook", *words, folder=folder)
    said = " ".join((done.stdout + done.stderr).split())
    assert bool(done.returncode) == fails, said
    return said


def test_every_source_that_was_not_read_whole_is_named_with_its_cause(tmp_path):
    files = {
        "typo": "[nodes]\nw1 ansible_host = 192.0.2.21\n",
        "marked": "\ufeff[nodes]\r\nw2\r\n",
        "wide": "[nodes]\nw3\n".encode("utf-16"),
        "below/twice.yml": "nodes: {hosts: {w4: }}\nnodes: {hosts: {w5: }}\n",
        "misplaced.yml": "all: {children: {nodes: {host: {w6: }}}}\n",
    }
    said = render(tmp_path, HOSTS | files, "-i", "absent", fails=True)
    causes = [
        "typo could not be parsed",
        "marked starts with a byte-order mark",
        "wide starts with the byte-order mark",
    ]
    causes += ["twice.yml has nodes a second time at line 2", "misplaced.yml has host directly in the group nodes"]
    assert [words for words in (*causes, "absent does not exist") if words not in said] == []


def test_what_people_keep_beside_their_hosts_is_no_part_of_the_inventory(tmp_path):
    manifest = "apiVersion: v1\nkind: Namespace\nmetadata: {name: a}\n"
    files = {
        "artifacts/admin.conf": manifest,
        "addons/a.yaml": f"{manifest}---\n{manifest}",
        "notes.md": "a = b",
        "empty": "",
    }
    render(tmp_path, HOSTS | files, "-i", "w9,")


@pytest.mark.parametrize(
    "groups",
    [("kube_control_plane", "kube_node"), ("kube-master", "kube-node"), ("kube_control_plane", "kube-node")],
    ids=["new", "old", "mixed"],
)
def test_the_groups_that_kubespray_makes_have_their_variables_and_its_own_are_named(tmp_path, groups):
    theirs = "http_proxy: http://me:hunter2@proxy.example\ncontainerd_registries_mirrors: [{prefix: docker.io}]\n"
    files = {
        "hosts": f"[{groups[0]}]\nm1 ansible_host=192.0.2.11\n[{groups[1]}]\n192.0.2.21-22\n",
        "group_vars/k8s_cluster/mine.yml": "slipway_pod_cidr: 10.50.0.0/16\n",
        "group_vars/k8s_cluster/theirs.yml": f"{theirs}argocd_enabled: true\nhelm_enabled: false\nntp_enabled: 1",
        "group_vars/k8s_cluster/addons.yml": "enable_nodelocaldns: true\nnodelocaldns_ip: 169.254.25.10\n",
        "group_vars/kube_node.yml": "slipway_node_taints: a=b:NoSchedule\n",
    }
    said = render(tmp_path, files)
    assert "podSubnet: 10.50.0.0/16" in (tmp_path / "out/hosts/m1/kubeadm.yaml").read_text()
    assert "-localip=169.254.25.10," in (tmp_path / "out/addons/01-node-local-dns.yaml").read_text()
    assert "key: a" in (tmp_path / "out/hosts/192.0.2.22/kubeadm.yaml").read_text()
    warnings = [
        "Set slipway_http_proxy",
        "Set slipway_registries",
        "kubespray's argocd_enabled, ntp_enabled have no",
    ]
    assert ([words for words in warnings if words not in said], "hunter2" in said) == ([], False)


def test_settings_that_reach_no_host_or_are_given_twice_are_named(tmp_path):
    files = {
        "group_vars/master.yml": "slipway_swap: keep\n",
        "group_vars/staging.yml": "slipway_swap: keep\n",
        "host_vars/m1.yml": "slipway_node_labels:\n  a: b\n  a: c\n",
    }
    said = render(tmp_path, HOSTS | files, fails=True)
    problems = said.partition("Slipway found 2 problems")[2]
    assert (
        "master.yml has settings of Slipway's, and no host of the inventory gets them. Did you mean masters?"
        in problems
    )
    assert "m1.yml has the key a a second time at line 3" in problems
    assert "staging.yml has settings of Slipway's" in said
