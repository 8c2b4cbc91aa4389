"""What must hold for any cluster that is adopted, whoever built it."""

import json

from scenarios import foreign
from scenarios.harness import eventually
from scenarios.writes import Writes

ADOPT = "playbooks/adopt.yml"


def running(lab, hosts, programs="containerd.*|kube.*|etcd|coredns|nginx"):
    """Each pod's shim too. Not the HAProxy that Slipway starts beside them."""
    return [lab.ssh(host, f"pgrep -l '^({programs})$'") for host in hosts]


def keys(lab, host):
    listing = "find /etc/kubernetes /etc/ssl/etcd -type f \\( -name '*.key' -o -name '*.pem' -o -name '*.crt' \\)"
    return set(lab.ssh(host, f"{listing} -exec sha256sum {{}} +", check=False).splitlines())


def read(lab, hosts, folder, secrets=()):
    """site.yml points to adopt.yml, which only reads."""
    lab.set(slipway_adopt_file=str(folder / "adopted.yml"), slipway_backup_file=f"{folder}/backups/")
    (folder / "backups").mkdir(exist_ok=True)
    listing = "find /etc /usr/local /opt /var/lib/slipway /root/.kube -not -type d -printf '%p %s %T@\\n' | sort"
    before = [lab.ssh(host, listing) for host in hosts]
    assert "adopt.yml" in lab.play(fails=True).text
    run = lab.play("-v", playbook=ADOPT)
    print(run.output[run.output.index("Show the report") :], text := (folder / "adopted.yml").read_text())
    assert [lab.ssh(host, listing) for host in hosts] == before
    assert [secret for secret in ("PRIVATE KEY", *secrets) if secret in text + run.output] == []
    return run


def take_over(lab, hosts, folder, name="kubernetes"):
    """No key is replaced. Only site.yml restarts anything: one of three members that could start anew."""
    before, held = running(lab, hosts), {host: keys(lab, host) for host in hosts}
    lab.predicted(playbook=ADOPT, slipway_confirm=name)
    assert len(list((folder / "backups").iterdir())) == 1
    assert running(lab, hosts) == before
    lab.include(folder / "adopted.yml")
    has_three = len(lab.get("nodes -l node-role.kubernetes.io/control-plane")["items"]) >= 3
    # A controller manager or a scheduler exits by itself if it loses its lease while etcd is away.
    staying = (
        "containerd|kubelet|kube-proxy|coredns|nginx|kube-apiserver" if has_three else "containerd|kube.*|etcd|coredns"
    )
    before, members = running(lab, hosts, staying), running(lab, hosts[1:], "etcd|containerd")
    run = lab.predicted()
    print(sorted(run.actions))
    assert run.restarts <= ({(hosts[0], "etcd")} if has_three else set())
    assert ("--initial-cluster-state=existing" in lab.ssh(hosts[0], "pgrep -a etcd")) == has_three
    assert lab.play().changed == 0
    assert lab.play(playbook=ADOPT, slipway_confirm=name).changed == 0
    assert running(lab, hosts, staying) == before
    assert running(lab, hosts[1:], "etcd|containerd") == members
    assert [host for host in hosts if not held[host] <= keys(lab, host)] == []


def gain_a_worker(lab, pod_cidr):
    lab.do("add", "w2")
    foreign.give_network(lab, "w2", pod_cidr)
    lab.predicted()
    assert "w2" in lab.ready_nodes()


def lose_the_first_master(lab, name):
    lab.do("stop", "m1")
    # API servers take a while to give up a dead member of etcd, and until then the removal is refused.
    eventually(lambda: lab.remove("m1", "--check", slipway_confirm=name, fails=None).status == 0)
    lab.remove("m1", slipway_confirm=name)
    lab.unlist("m1")
    assert lab.ready_nodes("m2") == ["m2", "m3", "w1", "w2"]


def upgrade(lab):
    lab.set(**lab.of_version("1.34.3"))
    lab.play(playbook="playbooks/upgrade.yml")
    assert {node["status"]["nodeInfo"]["kubeletVersion"][:7] for node in lab.get("nodes", "m2")["items"]} == {"v1.34.3"}
    assert lab.play().changed == 0


def live_on(lab, folder, pod_cidr, name="kubernetes"):
    """It gains a worker, loses its first master and is upgraded, while a client writes."""
    writes = Writes(lab, "w1")
    gain_a_worker(lab, pod_cidr)
    writes.check("a new worker")
    lose_the_first_master(lab, name)
    writes.check("the loss of a master", "m2", longest=30)
    upgrade(lab)
    # With two members, etcd has no quorum while either restarts.
    writes.check("an upgrade of two masters", "m2", longest=120)
    writes.stop()
    lab.start_pod("late", "w2", "m2")
    eventually(lambda: lab.kubectl("exec late -- nslookup kubernetes.default.svc.cluster.local", "m2"))
    lab.play(playbook="playbooks/status.yml", slipway_status_file=str(folder / "status.json"))
    assert json.loads((folder / "status.json").read_text())["healthy"]
