"""An online upgrade of an old cluster, with what refuses and undoes it. tests/life has the upgrade under load."""

import json

from scenarios.harness import Lab
from scenarios.upstream import Upstream
from slipway_lab import bundle

UPGRADE = "playbooks/upgrade.yml"


def hook(folder, word, command):
    (folder / f"{word}.yml").write_text(json.dumps([{"name": word, "ansible.builtin.shell": command}]))
    return str(folder / f"{word}.yml")


def programs(lab, hosts):
    return [lab.ssh(host, "stat -c '%n %Y' /usr/local/bin/*") for host in hosts]


def test_an_old_cluster_is_upgraded_online_and_may_not_lose_an_api_in_use(tmp_path, request):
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
    assert lab.cordoned() == []
    lab.kubectl("delete pdb late")
    assert {f"install containerd {higher}", "restart containerd.service"} <= lab.predicted(playbook=UPGRADE).of("w1")

    before = programs(lab, ["m1", "w1"])
    # The lab's mirror lacks the pinned release on the way.
    run = lab.play(playbook=UPGRADE, fails=True, slipway_version="1.34.3")
    assert "release/v1.33.13/bin/linux/amd64/kubeadm cannot be downloaded" in run.text
    assert programs(lab, ["m1", "w1"]) == before

    # The way back is the backup that the upgrade took.
    lab.set(**old)
    lab.play(playbook="playbooks/restore.yml", slipway_confirm="kubernetes")
    assert {node["status"]["nodeInfo"]["kubeletVersion"][:7] for node in lab.get("nodes")["items"]} == {"v1.31.4"}
    assert lab.play().changed == 0
