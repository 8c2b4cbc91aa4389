"""Today's code takes over the bundle, the cluster and the backup that each release made. The tests run in order."""

import base64
import json
import re
import shutil
from pathlib import Path

import pytest
from scenarios import releases
from scenarios.harness import ROOT, Lab, eventually
from scenarios.upstream import serving
from scenarios.writes import Writes

FIRST = "b2a238b"
# Each release adds its commit.
RELEASED = [FIRST, "6ae40df"]

MASTERS, WORKERS = ["m1", "m2", "m3"], ["w1"]
HOSTS = [*MASTERS, *WORKERS]
BUNDLE = "playbooks/bundle.yml"
TAINT = {"key": "dedicated", "value": "db", "effect": "PreferNoSchedule"}
ADDON = """
apiVersion: v1
kind: ConfigMap
metadata: {name: shop, namespace: default}
data: {text: open}
"""


@pytest.fixture(scope="module", params=RELEASED)
def commit(request):
    return request.param


@pytest.fixture(scope="module")
def released(commit, tmp_path_factory):
    return releases.check_out(commit, tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="module")
def kept(released, tmp_path_factory):
    """What a user's controller keeps from one release to the next."""
    folder = tmp_path_factory.mktemp("kept")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def lab(kept):
    made = Lab(3, 1)
    made.set(
        slipway_confirm="kubernetes",
        slipway_cache_dir=str(kept / "cache"),
        slipway_backup_file=str(kept / "released.backup"),
        slipway_backup_passphrase="correct horse",
        slipway_backup_schedule="Sun 03:30",
        slipway_renew_schedule="monthly",
        slipway_addons=[{"name": "shop", "manifest": ADDON}],
    )
    marks = {"slipway_node_labels": {"tier": "gold"}, "slipway_node_taints": "{key}={value}:{effect}".format(**TAINT)}
    made.edit("hosts.yml", lambda groups: groups["nodes"]["hosts"]["w1"].update(marks))
    return made


@pytest.fixture(scope="module", autouse=True)
def blank_files(lab):
    return {host: lab.files(host) for host in HOSTS}


def assert_code_of(folder, run):
    """-vvvv names the configuration and the collection that Ansible took."""
    assert f"config file = {folder}/ansible.cfg" in run.output
    loaded = re.findall(r"Loading collection slipway\.kubernetes from (.+)", run.output)
    assert {Path(each, "plugins").resolve() for each in loaded} == {folder / "plugins"}


def without_crio(settings):
    """The stand-in may offer CRI-O too, which this cluster does not use and 0.1.0 refuses to hear of."""
    return settings | {
        name: {key: value for key, value in settings[name].items() if not key.startswith("cri-o")}
        for name in ("slipway_program_versions", "slipway_checksums")
    }


def is_settled(lab):
    return all(
        "deletionTimestamp" not in pod["metadata"]
        and any((each["type"], each["status"]) == ("Ready", "True") for each in pod["status"].get("conditions", ()))
        for pod in lab.get("pods -A")["items"]
    )


def running(lab):
    """Every process that must stay, and the worker's containers.

    Those that hold a lease exit when they lose it. The first master's do so while its etcd is away, and may then
    release the lease that another master's has just taken.
    """
    found = {"containers": lab.ssh("w1", "ctr -n k8s.io tasks list | sort")}
    for host in HOSTS:
        may_restart = "haproxy|kube-controller|kube-scheduler" + "|etcd" * (host == "m1")
        balancer = lab.ssh(host, "systemctl show -p MainPID slipway-balancer")
        found[host] = re.sub(rf"\d+ ({may_restart})\n", "", lab.processes(host)), balancer
    return found


def assert_as_installed(lab):
    lab.assert_one_cluster(MASTERS, WORKERS)
    node = lab.get("node w1")
    assert node["metadata"]["labels"]["tier"] == "gold"
    assert TAINT in node["spec"]["taints"]
    assert lab.get("configmap shop")["data"] == {"text": "open"}
    assert base64.b64decode(lab.get("secret before")["data"]["word"]) == b"hunter2"
    assert lab.get("pod survivor")["status"]["containerStatuses"][0]["restartCount"] == 0


def test_the_release_builds_a_bundle_installs_from_it_and_takes_a_backup(lab, released, kept, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("upstream"), lab.settings()["slipway_bundle"]) as upstream:
        lab.set(slipway_bundle=str(kept / "bundle.tar"))
        run = lab.play("-vvvv", playbook=BUNDLE, cwd=released, **without_crio(upstream.settings()))
    assert_code_of(released, run)
    assert "is built and " in run.text

    lab.play(cwd=released)
    lab.kubectl("create secret generic before --from-literal=word=hunter2")
    lab.start_pod("survivor", "w1")
    assert_as_installed(lab)
    assert "It is encrypted." in lab.play(playbook="playbooks/backup.yml", cwd=released).text


def test_its_bundle_is_verified(lab):
    run = lab.play("-vvvv", playbook=BUNDLE)
    assert_code_of(ROOT, run)
    assert "is intact, and fits the settings" in run.text


def test_its_cluster_gets_todays_defaults_and_only_the_first_masters_etcd_restarts(lab, commit, tmp_path):
    eventually(lambda: is_settled(lab))
    assert "Give public keys in slipway_backup_recipients" in lab.play(fails=True).text
    lab.set(slipway_backup_recipients="none", slipway_backup_schedule=None, slipway_renew_schedule=None)
    assert lab.answers("controller", "m2", 2379)
    before, writes = running(lab), Writes(lab, "w1")
    run = lab.predicted()
    writes.check("the first run of today's code")
    writes.stop()
    touched = {action for _, action in run.actions if action.split()[0] in ("start", "restart", "reload", "stop")}
    # The lab's HAProxy is one of those that could leave a connection hanging.
    assert touched == {
        *(["reload slipway-balancer.service"] if commit == FIRST else []),
        *("restart etcd", "start slipway-firewall.service"),
        *("restart slipway-backup.timer", "restart slipway-renew.timer"),
    }
    assert "--initial-cluster-state=existing" in lab.ssh("m1", "pgrep -a etcd")
    assert not any(lab.answers("controller", host, 10250) for host in HOSTS)
    assert "OnCalendar=daily" in lab.ssh("m3", "systemctl cat slipway-backup.timer")
    assert lab.play().changed == 0

    # A scheduler that lost its lease while etcd restarted may still be starting.
    eventually(lambda: lab.status(fails=None)["healthy"], 60)
    lab.play(playbook="playbooks/status.yml", slipway_status_file=str(tmp_path / "status.json"))
    report = json.loads((tmp_path / "status.json").read_text())
    assert report["healthy"]
    assert report["drift"]["known"], report["drift"]
    assert (report["drift"]["hosts"], report["drift"]["cluster"]) == ([], [])
    assert running(lab) == before
    assert_as_installed(lab)


def test_its_timers_still_work(lab):
    def start(host, unit):
        """The start of a oneshot ends with its program, and fails unless that exits with 0."""
        lab.ssh(host, f"systemctl is-active {unit}.timer")
        lab.ssh(host, f"systemctl start {unit}.service || {{ journalctl -u {unit} -n 30; false; }}")

    def backups(host):
        return set(lab.ssh(host, "find /var/backups/slipway -name '*.backup' -size +0", check=False).split())

    for host in MASTERS:
        before = backups(host)
        start(host, "slipway-backup")
        assert backups(host) - before
        start(host, "slipway-renew")


def test_its_backup_is_restored(lab):
    lab.kubectl("delete secret before")
    lab.kubectl("create configmap afterwards")
    lab.play(playbook="playbooks/restore.yml")
    assert_as_installed(lab)
    assert "afterwards" not in lab.kubectl("get configmaps")


def test_a_reset_leaves_nothing_of_either_version(lab, blank_files):
    lab.play(playbook="playbooks/reset.yml")
    for host in HOSTS:
        assert lab.files(host) == blank_files[host], host
        eventually(lambda host=host: lab.processes(host) == "MainPID=0", 10)


def test_a_cluster_whose_settings_are_now_refused_can_be_backed_up_and_reset(commit, released, tmp_path):
    if commit != FIRST:
        pytest.skip("this release refuses those settings too")
    lab = Lab(1, 0)
    (tmp_path / "kubeadm.yaml").write_text(
        "kind: ClusterConfiguration\nscheduler: {}\nscheduler: {extraArgs: {v: 2}}\n"
    )
    lab.set(
        slipway_kubeadm_file=str(tmp_path / "kubeadm.yaml"),
        slipway_api_server_args={"audit-log-path": "/tmp/audit.log"},
        slipway_audit_policy={"rules": [{"level": "None", "user": ["me"]}]},
        slipway_backup_file=str(tmp_path / "backup"),
        slipway_confirm="kubernetes",
    )
    lab.play(cwd=released)
    said = lab.play(fails=True).text
    assert [words for words in ("scheduler a second time", "the field user") if words not in said] == []
    assert "This playbook does without that." in lab.play(playbook="playbooks/backup.yml").text
    lab.play(playbook="playbooks/reset.yml")
    assert lab.ssh("m1", "ls /etc/kubernetes /var/lib/etcd", check=False) == ""


def test_a_cluster_from_before_the_turns_restarts_nothing(tmp_path):
    """Its runtime's configuration is spelt another way, and its timers have other code."""
    lab = Lab(3, 1)
    lab.play(cwd=releases.check_out("6d2a447", tmp_path))
    eventually(lambda: is_settled(lab))
    before = {host: lab.processes(host) for host in HOSTS}
    assert {action.split()[0] for _, action in lab.predicted().actions} == {"write"}
    assert {host: lab.processes(host) for host in HOSTS} == before
    assert lab.play().changed == 0
