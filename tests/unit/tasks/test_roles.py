"""The public roles and modules in a user's own playbook, under real Ansible with recorded hosts."""

import base64
import json
import re
import subprocess

import yaml

from unit import pages, recorded
from unit.estate import wiped
from unit.programs import ROOT, ansible

PLAYBOOK, TAGGED_IMPORT = pages.examples("operate/roles.md", "yaml")
PLAN = yaml.safe_load(PLAYBOOK)[0]
PUBLIC = {
    "role": ["master0", "masters", "nodes", "plan", "prepare", "ready", "roster"],
    "module": ["cni_manifest", "kubeadm_config", "pki"],
}


def run(folder, estate, playbook, *arguments, fails=False):
    """What it printed, and the modules that each host was sent."""
    recorded.write(folder, estate)
    (folder / "calls").touch()
    (folder / "mine.yml").write_text(playbook if isinstance(playbook, str) else json.dumps(playbook))
    done = subprocess.run(
        **recorded.invocation(folder, folder / "mine.yml", *arguments), capture_output=True, text=True
    )
    assert bool(done.returncode) == fails, done.stdout + done.stderr
    rows = [line.split() for line in (folder / "calls").read_text().splitlines()]
    calls = {host: [module for address, module in rows if address == ip] for host, ip in estate.ssh_targets.items()}
    return " ".join((done.stdout + done.stderr).split()), calls


def test_the_three_modules_cost_no_round_trip_and_print_no_key(tmp_path):
    said, calls = run(tmp_path, recorded.estate(1), TAGGED_IMPORT, "-vvv", "--tags", "kubernetes")
    first = ["observe", "probe", "probe", "prepare", "prepare"]
    calls = {host: [module for module in modules if module != "sharing"] for host, modules in calls.items()}
    assert calls["m1"][:9] == ["lock", *first, "files", "join", "stored"]
    assert calls["m1"].count("stored") == 1
    assert calls["m2"][:-1] == calls["w1"] == [*first, "join", "traffic"]
    assert "ca_cert_hash" in said
    assert [words for words in ("PRIVATE KEY", "ClusterConfiguration") if words in said] == []


def test_other_tags_reach_no_host(tmp_path):
    assert not any(run(tmp_path, recorded.estate(1), TAGGED_IMPORT, "--tags", "web")[1].values())


def test_the_roles_skip_hosts_that_do_not_join_in_that_role(tmp_path):
    plays = [PLAN | {"roles": [f"slipway.kubernetes.{role}"]} for role in ("master0", "masters", "nodes")]
    estate = wiped(recorded.estate(2).applied(), "m3", "w2").setting(kubelet_config={"maxPods": 50})
    calls = run(tmp_path, estate, [PLAN, *plays])[1]
    assert {host: modules.count("join") for host, modules in calls.items() if "join" in modules} == {"m3": 1, "w2": 1}


def test_a_role_without_a_plan_says_what_to_run_first(tmp_path):
    said, _ = run(tmp_path, recorded.estate(0), [PLAN | {"roles": ["slipway.kubernetes.master0"]}], fails=True)
    assert "There is no plan for m1. Run the roles slipway.kubernetes.roster and slipway.kubernetes.plan first" in said


def test_kubeadm_config_alone_differs_from_site_only_as_it_documents(tmp_path):
    estate = recorded.estate(0).setting(graceful_shutdown=False, kubelet_serving_certs=False)
    options = {"version": "1.34.3", "node_name": "m1", "node_ip": estate.ssh_targets["m1"], "runs_workloads": True}
    options |= {name.removeprefix("slipway_"): value for name, value in estate.common.items()}
    del options["kubelet_serving_certs"], options["graceful_shutdown"]
    tasks = [
        {"slipway.kubernetes.kubeadm_config": None, "register": "site"},
        {"slipway.kubernetes.kubeadm_config": options, "register": "alone"},
        {"debug": {"msg": "<{{ [site.documents, alone.documents] | to_json | b64encode }}>"}},
    ]
    said, _ = run(tmp_path, estate, [PLAN, PLAN | {"hosts": "m1", "roles": [], "tasks": tasks}])
    site, alone = json.loads(base64.b64decode(re.search(r"<([\w+/=]{99,})>", said)[1]))
    for kind in ("InitConfiguration", "JoinConfiguration"):
        del site[kind]["patches"]
    api_server = site["ClusterConfiguration"]["apiServer"]
    needing_files = ("audit-", "encryption-", "admission-control-config-file")
    api_server["extraArgs"] = [flag for flag in api_server["extraArgs"] if not flag["name"].startswith(needing_files)]
    del api_server["extraVolumes"]
    assert api_server == alone["ClusterConfiguration"]["apiServer"]
    assert site == alone


def test_ansible_doc_marks_all_but_the_public_surface_as_internal(tmp_path):
    for kind, public in PUBLIC.items():
        listed = json.loads(
            ansible("ansible-doc", "--json", "-l", "-t", kind, "slipway.kubernetes", folder=tmp_path).stdout
        )
        found = [name.rpartition(".")[2] for name, about in listed.items() if "Internal." not in str(about)]
        assert sorted(found) == public
        assert [name for name in public if f"`{name}`" not in (ROOT / "docs/reference/playbooks.md").read_text()] == []


def test_prepare_restarts_nothing_on_a_live_master_past_the_gate(tmp_path):
    estate = recorded.estate(0).applied().setting(http_proxy="http://proxy.example.test:3128")
    said, calls = run(tmp_path, estate, [PLAN, PLAN | {"roles": ["slipway.kubernetes.prepare"]}], fails=True)
    assert "m1: this would restart containerd.service on a master of a live cluster" in said, said
    assert "prepare" not in calls["m1"]
