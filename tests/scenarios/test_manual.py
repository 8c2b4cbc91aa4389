"""The tutorial and the runbooks, with the commands that their pages show. The tests run in order, on one cluster."""

import json
import re
import shutil
import signal
import subprocess
import time

import pytest
import yaml
from scenarios.harness import ROOT, Lab, eventually, kill_tree
from scenarios.issuer import Issuer
from scenarios.reader import Reader
from unit import pages

TUTORIAL = "start/tutorial.md"
CHECK = "Check the result"
CONFIRM = "Confirm the failure"
SITE = "ansible-playbook slipway.kubernetes.site -i inventory"
UPGRADE = "ansible-playbook slipway.kubernetes.upgrade -i inventory"
HEALTHY = "Cluster kubernetes is healthy"
WORKERS = ["w1", "w2"]
MASTERS = ["m4", "m2", "m3"]


@pytest.fixture(scope="module")
def lab():
    return Lab(3, 2, "1.33.4")


@pytest.fixture(scope="module")
def reader(lab, tmp_path_factory):
    made = Reader(tmp_path_factory.mktemp("reader"))
    made.use(lab)
    return made


def assert_hello_is_served(reader):
    curl = "curl --silent --show-error --max-time 3 http://10.77.0.101:30080/"
    eventually(lambda: reader.type(curl).output.startswith("Hello from hello-"))


def test_the_tutorial_ends_at_a_running_application(lab, reader):
    steps = list(pages.sections(TUTORIAL, "sh"))
    install, describe, preview, build, look, run, change, check = (reader.follow(TUTORIAL, step) for step in steps[:8])
    assert "Successfully installed" in install.output
    assert describe.output.count("pong") == 5
    assert re.findall(r"(\w\d) (init|join) ", preview.text)[:2] == [("m1", "init"), ("m2", "join")]
    assert "5 of 5 nodes are Ready, and DNS answers" in build.text
    assert look.output.count(" Ready ") == 5
    assert "Hello from hello-" in run.output
    assert "restart kubelet" in change.output
    assert lab.get("node w2")["status"]["capacity"]["pods"] == "150"
    assert HEALTHY in check.text
    assert_hello_is_served(reader)


def test_the_doctor_finds_the_new_cluster_sound(reader):
    page = "recover/doctor.md"
    for heading in pages.sections(page, "sh"):
        assert "The doctor found no fault" in reader.follow(page, heading).text
    assert json.loads((reader.clone / "doctor.json").read_text())["healthy"]
    assert "report.txt" in reader.type("tar -tzf support.tar.gz").output
    assert "5 of 5 hosts need no change" in reader.follow("recover/troubleshooting.md", "Troubleshooting").text


def upgrade_until(reader, pattern):
    log = reader.folder / "upgrade.log"
    with log.open("w") as output:
        process = subprocess.Popen(**reader.shell(f"exec {UPGRADE}"), stdout=output, stderr=subprocess.STDOUT)
    while not re.search(pattern, log.read_text()):
        assert process.poll() is None, log.read_text()
        time.sleep(0.05)
    return process


def test_an_interrupted_run_is_finished(lab, reader):
    page = "recover/interrupted-run.md"
    lab.set(**lab.of_version("1.34.3"))
    reader.use(lab)
    kill_tree(upgrade_until(reader, r"(?s)PLAY \[Upgrade.*changed: \[m1\]"))
    assert (
        "upgrade to 1.34.3 is not finished" in reader.follow(page, "1. Find out where the run stopped", fails=None).text
    )
    assert "runs Kubernetes 1.34.3" in reader.follow(page, "3. Run the same command again").text

    # A run that stands still holds the lock, as one on a lost controller does.
    stuck = upgrade_until(reader, "Read each host's state")
    try:
        stuck.send_signal(signal.SIGSTOP)
        assert "The cluster is locked by" in reader.type(UPGRADE, fails=True).text
        reader.follow(page, "If the cluster is locked")
    finally:
        kill_tree(stuck)
    assert "SchedulingDisabled" not in reader.follow(page, CHECK).output


def test_a_lost_master_comes_back_is_reinstalled_and_is_replaced(lab, reader):
    page = "recover/lost-master.md"
    lab.do("stop", "m1")
    report = reader.follow(page, CONFIRM, fails=True).text
    assert re.search("m1 master UNREACHABLE", report)
    eventually(lambda: "w2" in reader.follow(page, "Get kubectl working again").output)
    lab.do("start", "m1")
    reader.follow(page, "If the host can come back with its disk")
    assert HEALTHY in reader.follow(page, CHECK).text

    lab.do("wipe", "m1")
    reader.follow(page, "If you can reinstall the host with the same address")
    lab.assert_one_cluster(["m1", "m2", "m3"], WORKERS)

    lab.do("stop", "m1")
    reader.follow(page, "If the host is gone for good", 0)
    lab.do("add", "m4")
    reader.replace("inventory/hosts", "m1 ansible_host=10.77.0.11", "m4 ansible_host=10.77.0.14")
    reader.follow(page, "If the host is gone for good", 1)
    assert HEALTHY in reader.follow(page, CHECK).text
    lab.assert_one_cluster(MASTERS, WORKERS)
    assert_hello_is_served(reader)


def test_a_cluster_without_quorum_and_one_without_masters_are_restored(lab, reader):
    page = "recover/lost-quorum.md"
    lab.kubectl("create configmap last-write", "m2")
    for host in ("m4", "m3"):
        lab.do("stop", host)
    eventually(lambda: "etcd has no leader" in reader.follow(page, CONFIRM, fails=True).text)
    reader.follow(page, "1. Take a backup from the survivor")
    for host in ("m4", "m3"):
        lab.do("wipe", host)
    reader.follow(page, "3. Restore the backup")
    assert HEALTHY in reader.follow(page, CHECK).text
    lab.kubectl("get configmap last-write", "m3")

    shutil.copy(reader.clone / "rescue.backup", reader.clone / "offsite.backup")
    for host in MASTERS:
        lab.do("wipe", host)
    reader.follow(page, "If all masters are lost")
    assert HEALTHY in reader.follow(page, CHECK).text
    lab.assert_one_cluster(MASTERS, WORKERS)
    assert_hello_is_served(reader)


def fill_etcd(reader):
    report = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"text": "x" * 900_000}}
    report["metadata"] = {"generateName": "report-", "namespace": "shop", "labels": {"app": "report"}}
    reader.write("report.json", json.dumps(report))
    filling = reader.type("for n in $(seq 100); do kubectl create --filename=report.json; done", fails=True)
    assert "etcdserver: mvcc: database space exceeded" in filling.output


def test_a_full_etcd_is_emptied_and_then_given_more_room(lab, reader):
    page = "recover/full-etcd.md"
    small = {"kind": "ClusterConfiguration", "etcd": {"local": {"extraArgs": {"quota-backend-bytes": 48 << 20}}}}
    reader.use(lab, slipway_kubeadm_patches=[small])
    reader.type(f"{SITE}; kubectl create namespace shop")
    fill_etcd(reader)
    assert "has the alarm NOSPACE" in reader.follow(page, CONFIRM, fails=True).text
    assert len(reader.follow(page, "1. Find what fills the database").output.splitlines()) == 10
    reader.follow(page, "2. Delete what you do not need")
    reader.follow(page, "3. Shrink the database and clear the alarm")
    eventually(lambda: HEALTHY in reader.follow(page, CHECK).text, 330, 5)

    fill_etcd(reader)
    more_room = "If the data really needs more room"
    reader.use(lab, **yaml.safe_load(pages.sections(page, "yaml")[more_room][0]))
    assert "database space exceeded" in reader.follow(page, more_room, 0, fails=True).text
    reader.follow(page, more_room, 1)
    eventually(lambda: HEALTHY in reader.follow(page, CHECK).text, 330, 5)
    reader.follow(page, "2. Delete what you do not need")


def test_a_leaked_kubeconfig_is_locked_out(lab, reader):
    page = "recover/leaked-key.md"
    shutil.copy(reader.clone / "admin.kubeconfig", reader.clone / "leaked.kubeconfig")
    lab.ssh("m2", "kubeadm token create")
    reader.follow(page, "1. Switch to new keys")
    assert "w1" in reader.follow(page, CHECK).output
    assert "hello restarted" in reader.follow(page, "2. Restart your workloads").output
    reader.type("kubectl rollout status deployment/hello")
    eventually(lambda: len(lab.get("pods", "m2")["items"]) == 2)
    reader.follow(page, "3. Drop the old keys")
    assert "bootstrap-token-" in reader.follow(page, "4. Clean up after the leak").output
    assert "You must be logged in to the server" in reader.follow(page, CHECK, fails=True).output
    assert_hello_is_served(reader)


def test_two_issuers_log_their_users_in(lab, reader, tmp_path):
    settings = yaml.safe_load(pages.sections("configure/security.md", "yaml")["Two or more OIDC issuers"][0])
    [(path, text)] = settings["slipway_master_files"].items()
    configuration = yaml.safe_load(text)
    issuers = []
    try:
        for entry, port in zip(configuration["jwt"], ("8444", "8445"), strict=True):
            (tmp_path / port).mkdir()
            issuers.append(Issuer(tmp_path / port, port))
            entry["issuer"] |= {"url": issuers[-1].url, "certificateAuthority": issuers[-1].ca}
        reader.use(lab, **settings | {"slipway_master_files": {path: yaml.safe_dump(configuration)}})
        reader.type(SITE)
        for issuer, name in zip(issuers, ("staff:dev@example.test", "ci:1"), strict=True):
            token = issuer.token(aud="kubernetes", email="dev@example.test")
            options = "--server https://10.77.0.12:6443 --insecure-skip-tls-verify --kubeconfig /dev/null"
            whoami = f"kubectl {options} --token {token} auth whoami"
            eventually(lambda whoami=whoami, name=name: name in reader.type(whoami).output)
    finally:
        for issuer in issuers:
            issuer.stop()


def test_the_tutorial_removes_its_cluster(lab, reader):
    reader.follow(TUTORIAL, "9. Remove the cluster")
    assert [host for host in (*MASTERS, *WORKERS) if lab.ssh(host, "pgrep kubelet", check=False)] == []


def wait_until_expired(lab, host, path):
    eventually(lambda: "will expire" in lab.ssh(host, f"openssl x509 -checkend 0 -in {path}", check=False), 300, 3)


def test_expired_certificates_and_an_expired_ca_are_replaced(lab, reader):
    """On the hosts that the tutorial has left blank."""
    page = "recover/expired-certificates.md"
    find_out = "Find out what has expired"
    reader.use(lab, slipway_renew_schedule="never")
    reader.type("rm admin.kubeconfig")
    reader.type(f"{SITE} -e slipway_ca_lifetime=7min -e slipway_cert_lifetime=150s")
    wait_until_expired(lab, "m3", "/etc/kubernetes/pki/etcd/peer.crt")
    assert re.search("certificate has expired|must be logged in", reader.type("kubectl get nodes", fails=True).output)
    assert "have expired" in reader.follow(page, find_out, fails=True).text
    reader.follow(page, "Renew the certificates")
    reader.type("kubectl create deployment hello --image=lab.test/busybox:1 -- sleep 9999")

    wait_until_expired(lab, "m3", "/etc/kubernetes/pki/ca.crt")
    assert re.search(r"the certificates [^.]*\bca\b[^.]* have expired", reader.follow(page, find_out, fails=True).text)
    assert "hello restarted" in reader.follow(page, "Replace an expired CA").output
    assert HEALTHY in reader.follow(page, CHECK).text

    reader.type("rm admin.kubeconfig")
    reader.follow(page, "Get a new kubeconfig")
    assert reader.follow(page, CHECK).output.count(" Ready ") >= 5


def test_every_command_of_those_pages_was_typed(reader):
    runbooks = [f"recover/{page.name}" for page in (ROOT / "docs/recover").iterdir()]
    assert [block for page in (TUTORIAL, *runbooks) for block in reader.untyped(page)] == []
