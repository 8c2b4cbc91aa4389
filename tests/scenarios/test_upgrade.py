"""Upgrades under load, and the status report. The tests run in order."""

import itertools
import json
import time
from pathlib import Path

import pytest
from scenarios.harness import BUSYBOX, Lab, eventually
from scenarios.upstream import Upstream
from scenarios.writes import Writes
from slipway_lab import bundle, derived, inventory

MASTERS, WORKERS = ["m1", "m2", "m3"], ["w1", "w2"]
HOSTS = MASTERS + WORKERS
UPGRADE, STATUS = "playbooks/upgrade.yml", "playbooks/status.yml"
SHOP = f"""
apiVersion: apps/v1
kind: Deployment
metadata: {{name: shop}}
spec:
  replicas: 2
  selector: {{matchLabels: {{app: shop}}}}
  template:
    metadata: {{labels: {{app: shop}}}}
    spec:
      terminationGracePeriodSeconds: 3
      containers:
        - name: web
          image: {BUSYBOX}
          command: [sh, -c, "echo open >/tmp/index.html && exec httpd -f -p 8080 -h /tmp"]
          readinessProbe: {{httpGet: {{port: 8080}}, periodSeconds: 1}}
---
{{apiVersion: v1, kind: Service, metadata: {{name: shop}}, spec: {{selector: {{app: shop}}, ports: [{{port: 8080}}]}}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{name: shop}}
spec: {{minAvailable: 1, selector: {{matchExpressions: [{{key: app, operator: In, values: [shop]}}]}}}}
"""


def version(wanted):
    return inventory.of_version(wanted, bundle.ensure(wanted))


def hook(folder, word, command=None):
    command = command or f"echo {word} $(kubelet --version) >>/root/hooks"
    (folder / f"{word}.yml").write_text(json.dumps([{"name": word, "ansible.builtin.shell": command}]))
    return str(folder / f"{word}.yml")


def programs(lab, hosts=HOSTS):
    return [lab.ssh(host, "stat -c '%n %Y' /usr/local/bin/*") for host in hosts]


def cordoned(lab):
    return [node["metadata"]["name"] for node in lab.get("nodes")["items"] if node["spec"].get("unschedulable")]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    made = Lab(3, 2, "1.33")
    made.set(
        slipway_backup_file=f"{tmp_path_factory.mktemp('backups')}/",
        slipway_cert_lifetime="5y",
        slipway_api_server_args={"event-ttl": "2h"},
        slipway_static_pod_patches={"target": "etcd", "patch": {"metadata": {"labels": {"mine": "yes"}}}},
    )
    own = {"kind": "KubeletConfiguration", "maxPods": 77}
    made.edit("hosts.yml", lambda groups: groups["nodes"]["hosts"]["w1"].update(slipway_node_kubeadm_patches=own))
    made.play()
    made.kubectl("apply -f -", stdin=SHOP)
    made.ssh("m1", "kubectl rollout status deployment/shop --timeout=90s")
    return made


def test_all_obstacles_are_named_before_any_change(lab, tmp_path):
    gapped = tmp_path / "bundle"
    with derived.from_bundle(bundle.ensure("1.34.3"), gapped) as files:
        files[:] = [each for each in files if each["name"] != "kube-proxy"]
    lab.kubectl("create pdb strict --selector=app=shop --min-available=2")
    eventually(lambda: lab.get("pdb strict")["status"]["expectedPods"])
    before = programs(lab)

    run = lab.play(playbook=UPGRADE, fails=True, slipway_version="1.34.3", slipway_bundle=str(gapped))
    assert "The disruption budget default/strict would block the drain of w" in run.text
    assert "slipway_bundle lacks registry.k8s.io/kube-proxy:v1.34.3" in run.text
    lab.kubectl("delete pdb strict")
    down = lab.play(playbook=UPGRADE, fails=True, **version("1.32.3"))
    assert "1.32.3 is older than the cluster's 1.33.4, and Kubernetes cannot be downgraded" in down.text
    assert (programs(lab), cordoned(lab), run.changed, down.changed) == (before, [], 0, 0)


def test_an_upgrade_that_is_killed_after_the_first_master_is_finished_under_load(lab, tmp_path):
    writes = Writes(lab, "w2")
    lab.put("m3", "/root/prober.py", Path(__file__).with_name("prober.py").read_text())
    lab.ssh(
        "m3",
        f"systemd-run --unit=prober python3 /root/prober.py http://{lab.get('svc shop')['spec']['clusterIP']}:8080",
    )
    certificate = lab.ssh("m1", "cat /etc/kubernetes/pki/apiserver.crt")
    lab.set(
        **version("1.34.3"),
        slipway_upgrade_before_node=hook(tmp_path, "before"),
        slipway_upgrade_after_node=hook(tmp_path, "after"),
    )

    check = lab.play("--check", "--diff", playbook=UPGRADE)
    killed = lab.play(playbook=UPGRADE, kill_when=lambda said: said.count("PLAY [Upgrade the control planes") == 2)
    assert "its upgrade to 1.34.3 is not finished. Run upgrade.yml again." in lab.play(fails=True).text
    rest = lab.play(playbook=UPGRADE)
    assert killed.actions | rest.actions == check.actions

    writes.check("an upgrade")
    answers = [*map(float, lab.ssh("m3", "systemctl stop prober; cat /root/answers").split()), time.time()]
    gap = max(later - earlier for earlier, later in itertools.pairwise(answers))
    print(f"--- an upgrade: longest gap of the Service {gap:.1f} s in {len(answers)} answers")
    assert gap < 10
    writes.stop()

    nodes = {node["metadata"]["name"]: node["status"] for node in lab.get("nodes")["items"]}
    assert {status["nodeInfo"]["kubeletVersion"][:7] for status in nodes.values()} == {"v1.34.3"}
    # An old CoreDNS serves on for five seconds after its deletion.
    staying = [pod for pod in lab.get("-n kube-system pods")["items"] if "deletionTimestamp" not in pod["metadata"]]
    images = {each["image"] for pod in staying for each in pod["spec"]["containers"]}
    assert {image.rpartition(":")[2] for image in images if "etcd" not in image} == {"v1.34.3", "v1.12.1"}
    assert (nodes["w1"]["capacity"]["pods"], nodes["w2"]["capacity"]["pods"]) == ("77", "110")
    assert "--event-ttl=2h" in lab.ssh("m2", "pgrep -a kube-apiserver")
    assert lab.get("-n kube-system pod etcd-m3")["metadata"]["labels"]["mine"] == "yes"
    assert lab.ssh("m1", "cat /etc/kubernetes/pki/apiserver.crt") == certificate
    for host in HOSTS:
        assert [line[:24] for line in lab.ssh(host, "cat /root/hooks").splitlines()] == [
            "before Kubernetes v1.33.",
            "after Kubernetes v1.34.3",
        ]
    assert "v1.33" not in lab.ssh("w1", "ctr -n k8s.io images ls -q 'labels.\"io.cri-containerd.pinned\"==pinned'")
    assert len(list(Path(lab.settings()["slipway_backup_file"]).iterdir())) == 1
    assert cordoned(lab) == []
    lab.assert_one_cluster(MASTERS, WORKERS)


def test_afterwards_nothing_is_left_to_change(lab):
    assert lab.play().changed == 0
    assert lab.play(playbook=UPGRADE).changed == 0


def test_status_passes_and_then_names_the_master_that_is_off(lab, tmp_path):
    file = tmp_path / "status.json"
    run = lab.play(playbook=STATUS, slipway_status_file=str(file))
    print(run.output[run.output.index("Show the report") :])
    report = json.loads(file.read_text())
    assert (report["healthy"], run.changed, report["drift"]["hosts"]) == (True, 0, [])
    assert [each["leader"] for each in report["etcd"]].count(True) == 1
    assert all(each["size"] > 0 for each in report["etcd"])
    assert report["last_backup"]

    lab.do("stop", "m1")
    run = lab.play(playbook=STATUS, fails=True, slipway_status_file=str(file), slipway_node_labels="a=b")
    print(run.output[run.output.index("Show the report") :])
    assert "m1 is unreachable" in run.text
    assert "etcd member m1 is unhealthy" in run.text
    report = json.loads(file.read_text())
    assert not report["healthy"]
    assert report["last_backup"]
    assert "mark w1" in report["drift"]["cluster"]


def test_an_old_cluster_is_upgraded_online_and_may_not_skip_a_minor_or_lose_an_api_in_use(tmp_path, request):
    lab, sites = Lab(1, 1, "1.31"), Upstream(tmp_path, bundle.ensure("1.32.3"))
    request.addfinalizer(sites.stop)
    sites.start()
    online = sites.settings() | {"slipway_bundle": None, "slipway_version": "1.32.3"}
    # The same containerd under a higher number. Its minor stays, which decides the format of its configuration.
    [held] = (tmp_path / "files/github.com/containerd/containerd/releases/download").iterdir()
    higher = held.name[1:].rpartition(".")[0] + ".99"
    (held.parent / f"v{higher}").mkdir()
    for file in held.iterdir():
        new = held.parent / f"v{higher}" / file.name.replace(held.name[1:], higher)
        new.write_text(file.read_text()[:64]) if file.suffix == ".sha256sum" else new.symlink_to(file)
    online["slipway_program_versions"]["containerd"] = higher
    lab.set(**{name: online[name] for name in ("slipway_trusted_cas", "slipway_registries")})
    lab.set(slipway_backup_file=str(tmp_path / "before.backup"), slipway_drain_timeout=30)
    lab.play()
    old = dict.fromkeys(online) | lab.settings()
    lab.kubectl("get --raw /apis/flowcontrol.apiserver.k8s.io/v1beta3/flowschemas")
    lab.set(**online)
    assert "flowschemas.v1beta3.flowcontrol.apiserver.k8s.io, which 1.32.3 no longer serves" in (
        lab.play(playbook=UPGRADE, fails=True).text
    )

    # A budget that appears only after the plan was made.
    lab.start_pod("lone", "w1")
    late = "[ $(hostname) = w1 ] || kubectl create pdb late --selector=run=lone --min-available=1"
    run = lab.play(
        playbook=UPGRADE,
        fails=True,
        slipway_upgrade_despite_removed_apis=True,
        slipway_upgrade_after_node=hook(tmp_path, "late", late),
    )
    assert "the disruption budget default/late blocks the pod lone" in run.text, run.output[-3000:]
    assert cordoned(lab) == []
    lab.kubectl("delete pdb late")
    assert {f"install containerd {higher}", "restart containerd.service"} <= lab.predicted(playbook=UPGRADE).of("w1")

    before = programs(lab, ["m1", "w1"])
    run = lab.play(playbook=UPGRADE, fails=True, slipway_version="1.34.3")
    assert "1.34.3 skips a minor version, for the cluster runs 1.32.3. Upgrade to 1.33 first." in run.text
    assert programs(lab, ["m1", "w1"]) == before

    # The way back is the backup that the upgrade took.
    lab.set(**old)
    lab.play(playbook="playbooks/restore.yml", slipway_confirm="kubernetes")
    assert {node["status"]["nodeInfo"]["kubeletVersion"][:7] for node in lab.get("nodes")["items"]} == {"v1.31.4"}
    assert lab.play().changed == 0
