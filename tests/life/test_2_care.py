"""What a running cluster needs from time to time: a backup, defragmentation and new certificates."""

import re

from scenarios.cuts import after

BACKUP, DEFRAG, RENEW = (f"playbooks/{name}.yml" for name in ("backup", "defrag", "renew_certs"))
KUBELET = "/var/lib/kubelet/pki/kubelet-client-current.pem"
CLIENTS = "/etc/kubernetes/{admin,super-admin,scheduler,controller-manager}.conf /etc/kubernetes/pki/*-client.crt"


def test_backup(cluster, lab, tmp_path):
    file = tmp_path / "my cluster.backup"
    options = {"playbook": BACKUP, "slipway_backup_file": str(file), "slipway_backup_passphrase": "correct horse"}
    check = lab.play("--check", **options)
    assert (check.changed, file.exists()) == (1, False)
    run = lab.play("-vvv", "--diff", **options)
    assert run.actions == check.actions
    assert "PRIVATE KEY" not in run.output
    assert "correct horse" not in run.output
    assert list(tmp_path.iterdir()) == [file]
    assert file.stat().st_mode & 0o777 == 0o600
    cluster.assert_whole("a backup")


def test_defrag(cluster, lab):
    def sizes():
        return [lab.etcdctl("endpoint status", master)[0]["Status"]["dbSize"] for master in cluster.masters]

    fill = "head -c 700000 /dev/urandom >/run/filler; kubectl create configmap filler$n --from-file=/run/filler"
    lab.ssh("m1", f"set -e; for n in $(seq 10); do {fill}; done; kubectl delete configmap filler{{1..10}}")
    before = sizes()
    lab.predicted(playbook=DEFRAG)
    assert min(was - now for was, now in zip(before, sizes(), strict=True)) > 3 << 20
    cluster.assert_whole("defragmentation")


def test_renewal(cluster, lab):
    def served(host, port):
        connect = f"openssl s_client -connect $(hostname -I | cut -d' ' -f1):{port} 2>/dev/null"
        return lab.ssh(host, f"{connect} | openssl x509 -noout -serial")

    def certificates():
        return {
            *(served(host, port) for host in cluster.masters for port in (6443, 2379, 10250)),
            *lab.ssh("m2", f"sha256sum {CLIENTS}").splitlines(),
            served("w1", 10250),
            lab.ssh("w1", f"sha256sum {KUBELET}"),
        }

    before = certificates()
    second_turn = after("PLAY [Renew on the masters", "PLAY [Renew on the masters")
    # It needs no bundle, and leaves other changes to site.yml.
    options = {"slipway_bundle": "/nowhere", "slipway_api_server_args": "event-ttl=9h"}
    cluster.predicted_despite_blip("m2", second_turn, playbook=RENEW, **options)
    assert before & certificates() == set()
    assert re.findall(r"event-ttl=\w+", lab.ssh("m1", "pgrep -a kube-apiserver")) == ["event-ttl=2h"]
    cluster.assert_whole("renewal, with SSH to m2 cut")
