"""Small clusters, built from an installed collection by a user's own playbook, on hosts that are not blank."""

import subprocess

import pytest
import yaml
from scenarios.harness import LAB, ROOT, Lab, eventually
from unit import pages

FSTAB = "# mine\n/swap.img\tnone swap sw 0 0\ntmpfs /mnt tmpfs noauto 0 0\n"


def galaxy(*words, cwd):
    subprocess.run(
        [LAB, "run", "ansible-galaxy", "collection", *map(str, words)], cwd=cwd, check=True, stdin=subprocess.DEVNULL
    )


def estate(folder, **variables):
    """A folder with no ansible.cfg of ours, whose playbook imports the collection's."""
    imported = {"ansible.builtin.import_playbook": "slipway.kubernetes.site", "vars": variables}
    (folder / "mine.yml").write_text(yaml.safe_dump([imported]))
    return {"playbook": "mine.yml", "cwd": folder, "env": {"ANSIBLE_COLLECTIONS_PATH": str(folder / "installed")}}


def intermediate_ca(folder):
    new_key = "openssl req -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 900 -x509"
    subprocess.run(f"{new_key} -subj /CN=root -keyout root.key -out root.crt".split(), cwd=folder, check=True)
    below = "-subj /CN=intermediate -keyout ca.key -out ca.crt -CA root.crt -CAkey root.key"
    subprocess.run(f"{new_key} {below}".split(), cwd=folder, check=True)
    return (folder / "ca.crt").read_text(), (folder / "ca.key").read_text()


def test_one_host_from_the_tarball_with_sudo_swap_a_stub_resolver_and_an_own_ca(tmp_path):
    lab = Lab(1, 0, "1.31")
    galaxy("build", "--output-path", tmp_path, cwd=ROOT)
    galaxy("install", next(tmp_path.glob("*.tar.gz")), "-p", "installed", cwd=tmp_path)
    lab.put("m1", "/etc/fstab", FSTAB)
    lab.put(
        "m1", "/etc/systemd/system/dev-zram0.swap", "[Swap]\nWhat=/dev/zram0\n[Install]\nWantedBy=multi-user.target\n"
    )
    lab.ssh("m1", "systemctl enable dev-zram0.swap")
    lab.put("m1", "/etc/resolv.conf", "nameserver 127.0.0.53\n")
    lab.put("m1", "/run/systemd/resolve/resolv.conf", "nameserver 10.77.0.1\n")
    certificate, key = intermediate_ca(tmp_path)
    lab.set(
        ansible_user="ops",
        ansible_python_interpreter=None,
        slipway_ca_cert=certificate,
        slipway_ca_key=key,
        broken="{{ nowhere }}",
    )
    lab.set(slipway_dns_domain="example.test")
    # A host of the estate that is not in the cluster, and that nothing may contact.
    lab.edit("hosts.yml", lambda groups: groups.update(web={"hosts": {"shop": {"ansible_connection": "absent"}}}))
    mine = estate(
        tmp_path, slipway_key_algorithm="ecdsa-p256", slipway_service_cidr="172.20.0.0/20", slipway_cert_lifetime="100y"
    )

    run = lab.play("-vvv", "--diff", **mine)
    assert key.splitlines()[1] not in run.output
    assert "shop" not in run.output.rpartition("PLAY RECAP")[2]
    assert lab.ssh("m1", "cat /etc/kubernetes/pki/ca.crt") == certificate.strip()
    assert lab.get("service kubernetes")["spec"]["clusterIP"] == "172.20.0.1"
    assert not lab.get("node m1")["spec"].get("taints")
    assert lab.ssh("m1", "cat /etc/fstab") == FSTAB.replace("/swap.img", "#slipway# /swap.img").strip()
    assert lab.ssh("m1", "systemctl is-enabled swap.target dev-zram0.swap", check=False).split() == [
        "masked",
        "disabled",
    ]
    assert (
        lab.ssh("m1", "grep resolvConf /var/lib/kubelet/config.yaml") == "resolvConf: /run/systemd/resolve/resolv.conf"
    )
    assert "resolvConf" not in lab.kubectl("-n kube-system get configmap kubelet-config -o yaml")
    lab.verify()
    assert lab.play(**mine).changed == 0
    lab.play(**mine | {"playbook": "slipway.kubernetes.reset"}, slipway_confirm="kubernetes")
    assert lab.ssh("m1", "cat /etc/fstab") == FSTAB.strip()
    assert lab.ssh("m1", "systemctl is-enabled swap.target dev-zram0.swap").split() == ["static", "enabled"]


@pytest.mark.parametrize(("version", "firewalls"), [("1.32", ("ufw", "firewalld")), ("1.33", ("firewalld", "ufw"))])
def test_a_master_and_a_worker_from_git_behind_firewalls(tmp_path, version, firewalls):
    lab = Lab(1, 1, version)
    galaxy("install", f"git+{ROOT.as_uri().replace('%20', ' ')}", "-p", "installed", cwd=tmp_path)
    switch_on = {
        "ufw": "ufw allow 22/tcp && ufw --force enable && systemctl enable ufw",
        "firewalld": "systemctl enable --now firewalld",
    }
    for host, firewall in zip(("m1", "w1"), firewalls, strict=True):
        lab.ssh(host, switch_on[firewall])
    lab.set(ansible_user="ops", slipway_node_labels="tier=all")
    mine = estate(tmp_path)

    lab.predicted(**mine)
    assert lab.get("node m1")["spec"]["taints"] == [
        {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}
    ]
    assert lab.get("node w1")["metadata"]["labels"]["tier"] == "all"
    assert lab.play(**mine).changed == 0
    for host in ("m1", "w1"):
        lab.do("stop", host)
        lab.do("start", host)
    eventually(lambda: lab.ready_nodes() == ["m1", "w1"])
    lab.start_pod("asker", "m1")
    for pod in lab.get("pods -n kube-system -l k8s-app=kube-dns")["items"]:
        name = pod["metadata"]["name"]
        ask = (
            "kubectl exec asker -- nslookup kubernetes.default.svc.cluster.local $(kubectl -n kube-system get pod"
            f" {name} -o jsonpath={{.status.podIP}})"
        )
        eventually(lambda ask=ask: "10.96.0.1" in lab.ssh("m1", ask))
    for host, firewall in zip(("m1", "w1"), firewalls, strict=True):
        assert lab.ssh(host, "ufw status" if firewall == "ufw" else "firewall-cmd --state").startswith(
            ("Status: active", "running")
        )
    assert lab.play(**mine).changed == 0

    lab.play(**mine | {"playbook": "slipway.kubernetes.reset"}, slipway_confirm="kubernetes")
    for host, firewall in zip(("m1", "w1"), firewalls, strict=True):
        rules = lab.ssh(
            host,
            "ufw show added"
            if firewall == "ufw"
            else "firewall-cmd --list-all-zones; firewall-cmd --list-all-policies",
        )
        assert "22/tcp" in rules or " ssh" in rules
        assert "10250" not in rules
        assert "10.244" not in rules


def test_the_roles_in_a_play_of_one_s_own_as_the_docs_show_it(tmp_path):
    lab, playbook = Lab(2, 1), tmp_path / "mine.yml"
    playbook.write_text(pages.examples("operate/roles.md", "yaml")[0])
    lab.predicted(playbook=playbook)
    assert lab.get("namespace shop")
    lab.do("add", "m3")
    lab.play(playbook=playbook)
    lab.assert_one_cluster(["m1", "m2", "m3"], ["w1"])
    assert lab.play(playbook=playbook).changed == lab.play().changed == 0
