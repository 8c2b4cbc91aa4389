"""Runs that meet, masters that fail, and disks that fill or break. The tests run in order, on one cluster."""

import base64
import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from scenarios.harness import LAB, Lab, eventually
from scenarios.writes import Writes

MASTERS = ["m1", "m2", "m3"]
STATUS, DEFRAG, UPGRADE, RESET = (f"playbooks/{name}.yml" for name in ("status", "defrag", "upgrade", "reset"))
QUOTA = 48 << 20
LEDGER = "/var/lib/slipway/ledger.json"
THEIRS = ("/var/lib/kubelet/seccomp/mine.json", "/var/log/containers/mine.txt", "/etc/kubernetes/audit/policy.yaml")
SHOP = [
    {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "shop"}, "data": {"door": "open"}},
    {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "shop"}, "stringData": {"word": "hunter2-of-the-shop"}},
]


@pytest.fixture(scope="module")
def lab():
    made = Lab(3, 1)
    # Until etcd's first snapshot, a new member replays the whole log, and would fill up as the others once did.
    etcd = {"local": {"extraArgs": {"quota-backend-bytes": QUOTA, "snapshot-count": 500}}}
    made.set(
        slipway_kubeadm_patches={"kind": "ClusterConfiguration", "etcd": etcd},
        slipway_addons=[{"name": "shop", "manifest": yaml.safe_dump_all(SHOP)}],
        slipway_renew_schedule="yearly",
        slipway_confirm="kubernetes",
        slipway_upgrade_backup=False,
    )
    for path in THEIRS:
        made.put("m2", path, "mine")
    return made


@pytest.fixture(scope="module")
def writes(lab):
    return Writes(lab, "w1")


def together(lab, *arguments, env=None, **options):
    """Two operators start site.yml at once. Return the run of the one who got through."""

    def start(user, login):
        accounts = {"SUDO_USER": user, **(env or {})}
        return lab.play(*arguments, fails=None, env=accounts, ansible_user=login, **options)

    with ThreadPoolExecutor() as pool:
        runs = dict(zip(("first", "second"), pool.map(start, ("first", "second"), ("root", "ops")), strict=True))
    assert sorted(run.status for run in runs.values()) == [0, 2], [run.output[-3000:] for run in runs.values()]
    winner, loser = sorted(runs, key=lambda user: runs[user].status)
    holder = rf"locked by {winner} as [^,]* on {socket.gethostname()}, since .* UTC, for the playbook site.yml"
    assert re.search(holder, runs[loser].text), runs[loser].output[-3000:]
    assert (runs[loser].changed, "Read each host's state" in runs[loser].output) == (0, False)
    lab.assert_one_cluster(MASTERS, ["w1"])
    return runs[winner]


def power_on(lab, host):
    lab.do("start", host)
    eventually(lambda: lab.kubectl("get --raw /readyz --server https://$(hostname -I | cut -d' ' -f1):6443", host))
    eventually(lambda: lab.ready_nodes(host) == [*MASTERS, "w1"])


def test_of_two_installs_one_is_refused_and_the_other_shows_and_caches_no_secret(lab, tmp_path):
    facts = tmp_path / "facts"
    # Two runs would race to create the folder, and Ansible caches in memory in the one that loses.
    facts.mkdir()
    cache = {"ANSIBLE_CACHE_PLUGIN": "jsonfile", "ANSIBLE_CACHE_PLUGIN_CONNECTION": str(facts)}
    log = {"ANSIBLE_LOG_PATH": str(tmp_path / "log")}
    run = together(lab, "-vvvv", "--diff", env=cache | log, ansible_python_interpreter="auto_silent")
    cached = "".join(path.read_text() for path in facts.iterdir())
    assert "discovered_interpreter_python" in cached
    seen = run.output + cached + (tmp_path / "log").read_text() + lab.ssh("m2", "journalctl --no-pager")
    keys = lab.ssh("m1", "for key in /etc/kubernetes/pki/{,etcd/}*.key; do sed -n 3p $key; done").split()
    keys += re.findall(r'"secret": "(.+)"', lab.ssh("m1", "cat /etc/kubernetes/pki/encryption.json"))
    keys += re.findall(r"client-key-data: \S{100}(\S{40})", lab.ssh("m1", "cat /etc/kubernetes/admin.conf"))
    assert len(keys) == 14
    word = SHOP[1]["stringData"]["word"]
    assert [
        each for each in (*keys, "PRIVATE KEY", word, base64.b64encode(word.encode()).decode()) if each in seen
    ] == []
    tokens = re.findall(r"(?<![\w.-])[a-z0-9]{6}\.[a-z0-9]{16}(?![\w.-])", run.output + cached)
    assert set(tokens) <= {"abcdef.0123456789abcdef"}, "only the placeholder may be shown"


def test_of_two_changes_one_is_refused_and_so_is_a_timer(lab, writes):
    folder, refusals = "/usr/local/lib/slipway/slipway-renew", []
    when_due = f"""
import sys
sys.path.insert(0, "{folder}/agent.pyz")
from agent.steps.renewal import control_plane
from agent.unattended import renewal
control_plane._is_due = lambda *_: True
renewal.main("{folder}/job.json")
"""

    def fire_timer(said):
        if "PLAY [Reconfigure masters" in said and not refusals:
            refusals.append(lab.ssh("m3", "python3 - 2>&1", when_due, check=False))

    lab.set(slipway_api_server_args={"event-ttl": "2h"})
    together(lab, watch=fire_timer)
    assert re.search("locked by .* for the playbook site.yml. Nothing was renewed", refusals[0])
    writes.check("a change beside a refused one")


def test_an_edit_of_the_network_or_an_add_on_is_shown_and_put_back(lab):
    lab.kubectl("""patch configmap shop -p '{"data": {"door": "shut"}}'""")
    lab.kubectl("""patch secret shop -p '{"stringData": {"word": "hunter3"}}'""")
    verb = json.dumps([{"op": "add", "path": "/rules/0/verbs/-", "value": "delete"}])
    lab.kubectl(f"patch clusterrole slipway:routed --type=json -p '{verb}'")
    run = lab.predicted()
    assert len(run.actions) == 2
    shown = ("-  door: shut", "+  door: open", "-  - delete", "secrets/shop")
    assert ([each for each in shown if each not in run.diff], "hunter" in run.diff) == ([], False), run.diff
    assert lab.get("configmap shop")["data"] == {"door": "open"}
    assert base64.b64decode(lab.get("secret shop")["data"]["word"]).decode() == SHOP[1]["stringData"]["word"]
    assert lab.play("--check").changed == 0


def test_defrag_keeps_a_healthy_cluster_serving_and_makes_a_full_one_writable(lab, writes):
    def put(first, last):
        files = "--cacert=$e/ca.crt --cert=$e/healthcheck-client.crt --key=$e/healthcheck-client.key"
        etcdctl = f"nsenter -t $(pidof -s etcd) -m -r /usr/local/bin/etcdctl {files}"
        value = "head -c 750000 /dev/urandom | base64"
        fill = f"for n in $(seq {first} {last}); do {value} | {etcdctl} put /filler/$n || break; done 2>&1"
        return lab.ssh("m1", f"e=/etc/kubernetes/pki/etcd; {fill}")

    put(1, 31)
    assert re.search(r"etcd has used \d+% of its quota of 48 MiB", lab.play(playbook=STATUS).text)
    writes.check("filling etcd")
    # Compacting rewrites the pages that stay, and with all of these would pass so small a quota.
    lab.etcdctl("del /filler/1 /filler/5")
    leader = next(host for host in MASTERS if is_leader(lab, host))
    run = lab.predicted(playbook=DEFRAG)
    writes.check("defrag", longest=5)
    assert re.findall(r"TASK \[Defragment\] \*+\s+changed: \[(\w+)\]", run.output)[2:] == [leader]

    assert "database space exceeded" in put(32, 90)
    assert "has the alarm NOSPACE" in lab.play(playbook=STATUS, fails=True).text
    lab.etcdctl("del --prefix /filler/")
    assert "clear the alarm NOSPACE" in {action for _, action in lab.predicted(playbook=DEFRAG).actions}
    lab.kubectl("create configmap after-the-alarm")

    def fill_and_empty():
        assert "database space exceeded" in put(1, 90)
        lab.etcdctl("del --prefix /filler/")

    late = lab.play(playbook=DEFRAG, pause=("Make the plan", fill_and_empty))
    assert "clear the alarm NOSPACE" in {action for _, action in late.actions}
    writes.check("a full etcd", longest=600)
    eventually(lambda: lab.play(playbook=STATUS, fails=None).status == 0)


def is_leader(lab, host):
    [status] = (each["Status"] for each in lab.etcdctl("endpoint status", host))
    return status["leader"] == status["header"]["member_id"]


def test_a_hook_never_runs_on_a_master_while_another_is_off(lab, tmp_path):
    hooked, hook = tmp_path / "hooked", tmp_path / "hook.yml"
    here = {"delegate_to": "localhost", "become": False, "vars": {"ansible_connection": "local"}}
    stop = f"echo $host >>'{hooked}'; '{LAB}' stop $host"
    hook.write_text(json.dumps([{"shell": "host={{ inventory_hostname }}; " + stop, **here}]))
    kubelet = lab.settings()["slipway_kubelet_config"] | {"maxPods": 99}
    upgrade = {"playbook": UPGRADE, "slipway_upgrade_before_node": str(hook), "slipway_kubelet_config": kubelet}
    upgrade |= {"fails": True, "slipway_timeout": 20, "slipway_reconnect_timeout": 0}

    # The plan finds all three, and only the gate can know better.
    run = lab.play(pause=("Make the plan", lambda: lab.ssh("m3", "kill -STOP $(pidof etcd)")), **upgrade)
    assert "Waited 20 s for the other masters to be healthy: etcd member m3" in run.text
    lab.do("stop", "m3")
    assert "m3: it is unreachable, so it cannot be upgraded" in lab.play(**upgrade).text
    assert not hooked.exists()

    power_on(lab, "m3")
    lab.play(**upgrade)
    assert "m1: it is unreachable, so it cannot be upgraded" in lab.play(**upgrade).text
    assert hooked.read_text() == "m1\n"

    power_on(lab, "m1")
    lab.set(slipway_kubelet_config=kubelet)
    lab.play(playbook=UPGRADE)


def test_the_lock_works_with_a_master_off_and_outlives_a_kill(lab):
    lab.do("stop", "m1")
    lab.play(kill_when=lambda said: "Show the plan" in said, env={"SUDO_USER": "first"})
    second = {"env": {"SUDO_USER": "second"}, "playbook": "playbooks/renew_certs.yml", "fails": True}
    assert "locked by first" in lab.play(**second).text
    assert "it cannot be taken out of service while" in lab.play(**second, slipway_break_lock=True).text
    power_on(lab, "m1")
    lab.play()


def test_a_frozen_member_stops_every_run_that_would_cost_the_quorum(lab, writes):
    pid = lab.ssh("m3", "pid=$(pidof etcd); kill -STOP $pid; echo $pid")
    try:
        assert "etcd member m3 is unhealthy" in lab.play(playbook=STATUS, fails=True).text
        assert "would cost etcd its quorum" in lab.remove("m2", fails=True).text
        run = lab.play("--limit", "m1", fails=True, slipway_api_server_args={"event-ttl": "3h"})
        assert "m1: it cannot be taken out of service while etcd member m3" in run.text
    finally:
        lab.ssh("m3", f"kill -CONT {pid}", check=False)
    writes.check("masters off and frozen", longest=600)
    eventually(lambda: lab.play(playbook=STATUS, fails=None).status == 0)


@pytest.mark.parametrize(
    ("host", "damage"),
    [("m2", "dd if=/dev/urandom of=member/snap/db bs=4k count=64 conv=notrunc"), ("m1", "rm -r member")],
    ids=["corrupt", "the first master's is lost"],
)
def test_a_member_with_damaged_data_is_replaced(lab, writes, host, damage):
    uid = lab.get(f"node {host}")["metadata"]["uid"]
    lab.ssh(host, f"pid=$(pidof etcd); kill -STOP $pid; cd /var/lib/etcd && {damage}; kill -KILL $pid")
    eventually(lambda: f"{host}: its etcd member is damaged" in lab.play(playbook=STATUS, fails=None).text)
    run = lab.play()
    assert (host, "replace the etcd member") in run.actions
    assert {name for name, action in run.actions if action.startswith("restart")} == {host}
    lab.assert_one_cluster(MASTERS, ["w1"])
    assert lab.get(f"node {host}")["metadata"]["uid"] == uid
    writes.check(f"{host}'s member damaged", longest=600)
    assert lab.play("--check").changed == 0


def test_a_service_s_rollback_brings_back_the_file_that_the_change_removed(lab):
    proxy, drop_in = "/etc/slipway/proxy.env", "/run/systemd/system/containerd.service.d/needs.conf"
    lab.play("--limit", "w1", slipway_http_proxy="http://10.77.0.1:3128")
    lab.put("w1", drop_in, f"[Service]\nExecStartPre=/usr/bin/test -e {proxy}\n")
    run = lab.play("--limit", "w1", fails=True)
    assert "The old files are back, and containerd.service ran again with them" in run.text
    assert proxy in json.loads(lab.ssh("w1", f"test -e {proxy} && cat {LEDGER}"))["files"]
    lab.ssh("w1", f"rm {drop_in}")
    assert f"remove {proxy}" in lab.play("--limit", "w1").of("w1")


def test_a_disk_that_fills_in_mid_run_stops_it_and_nothing_else(lab):
    small = "mkdir /run/copy && cp -a /etc/slipway/. /run/copy && mount -t tmpfs -o size=1m small /etc/slipway"
    lab.ssh("m1", f"{small} && cp -a /run/copy/. /etc/slipway")
    before = lab.processes("m1")
    fill = ("Make the plan", lambda: lab.ssh("m1", "cat /dev/zero >/etc/slipway/filler", check=False))
    run = lab.play("--limit", "m1", fails=True, pause=fill, slipway_api_server_args={"event-ttl": "3h"})
    assert re.search(r"No space left on device: \S+/etc/slipway/kubeadm.*The old files are back", run.text)
    assert lab.processes("m1") == before
    lab.ssh("m1", "rm /etc/slipway/filler && diff -r /run/copy /etc/slipway && umount /etc/slipway")
    assert lab.play().changed == 0


def test_a_host_that_lost_its_ledger_is_named_and_left_as_it_is(lab):
    lab.ssh("m2", f"mv {LEDGER} /root")
    before = lab.processes("m2")
    assert f"m2: Slipway installed this node, but {LEDGER} is gone" in lab.play(fails=True).text
    assert "it is left alone" in lab.play("--limit", "m2", playbook=RESET).text
    assert lab.processes("m2") == before
    lab.ssh("m2", f"mv /root/ledger.json {LEDGER}")


def test_an_inventory_that_is_older_than_the_cluster_takes_nothing_away(lab):
    hosts = {}
    lab.edit("hosts.yml", lambda groups: hosts.update(m3=groups["masters"]["hosts"].pop("m3")))
    try:
        run = lab.play()
        assert ("nodes that the inventory lacks: m3" in run.text, run.changed) == (True, 0)
        for playbook in (RESET, UPGRADE):
            assert "The inventory lacks the masters m3" in lab.play(playbook=playbook, fails=True).text
    finally:
        lab.edit("hosts.yml", lambda groups: groups["masters"]["hosts"].update(hosts))


def test_a_killed_restore_blocks_what_would_harm_it_until_it_is_finished(lab, writes, tmp_path):
    writes.stop()
    restore = {"playbook": "playbooks/restore.yml", "slipway_backup_file": str(tmp_path / "backup")}
    lab.play(**restore | {"playbook": "playbooks/backup.yml"})
    lab.play(kill_when=lambda said: "Put the old data aside" in said, **restore)
    for playbook in ("site.yml", "playbooks/remove_node.yml"):
        assert "its restore was interrupted" in lab.play(playbook=playbook, fails=True, slipway_remove="m3").text
    assert "it is a master of a cluster" in lab.play("--limit", "m3", playbook=RESET, fails=True).text
    lab.play(**restore)
    lab.assert_one_cluster(MASTERS, ["w1"])


def test_a_removed_master_that_comes_back_with_its_disk_stays_out_until_it_is_reset(lab):
    lab.do("stop", "m3")
    lab.remove("m3")
    lab.do("start", "m3")
    eventually(lambda: lab.ssh("m3", "grep -rl 'permanently removed' /var/log/pods/kube-system_etcd-*"))
    assert "m3: this master is no longer a member of etcd" in lab.play(fails=True).text
    assert len(lab.etcdctl("member list")["members"]) == len(lab.backends("w1")) == 2
    lab.play("--limit", "m3", playbook=RESET)
    lab.play()
    lab.assert_one_cluster(MASTERS, ["w1"])


def test_a_reset_leaves_what_was_there_before_and_what_others_keep_in_containerd(lab):
    lab.ssh("w1", "echo -n mine | ctr -n builds content ingest mine")
    # containerd itself collects what nothing refers to.
    lab.ssh("w1", "ctr -n builds content label $(ctr -n builds content ls -q) containerd.io/gc.root=mine")
    assert "/var/lib/containerd stays, for it also holds builds" in lab.predicted(playbook=RESET).text
    assert lab.ssh("w1", "grep -rlx mine /var/lib/containerd/io.containerd.content.v1.content")
    assert [lab.ssh("m2", f"cat {path}") for path in THEIRS] == ["mine"] * 3
    left = "find /var/lib/{kubelet,containerd,slipway,etcd} /var/log/{pods,containers} /etc/kubernetes -not -type d"
    assert sorted(lab.ssh("m2", left, check=False).split()) == sorted(THEIRS)
