"""Which releases are supported, and what differs between them."""

import json
from datetime import UTC, datetime

import pytest
import yaml

from plugins.module_utils.cluster import kube
from plugins.module_utils.shared import k8s
from plugins.module_utils.steps import components
from plugins.plugin_utils.base import problems
from plugins.plugin_utils.controller import sourcing
from plugins.plugin_utils.formats import kinds, x509
from plugins.plugin_utils.pki import certificates
from plugins.plugin_utils.planning.checks import support
from scripts import refresh_checksums
from unit import builders
from unit.estate import Estate, shares
from unit.operations.test_upgrading import artifacts, with_nodes
from unit.programs import ROOT, ansible

TABLE = json.loads(sourcing.CHECKSUMS.read_text())
CLIENT = "pki/apiserver-kubelet-client"


def said(version, day):
    findings = list(support.check_release(kinds.release(version), datetime.fromisoformat(day).replace(tzinfo=UTC)))
    assert not any(each.fatal for each in findings)
    return " ".join(each.text for each in findings)


def running(version, etcd):
    built = Estate(artifacts=artifacts(version, f"{etcd}-0")).applied()
    estate = with_nodes(built.with_live(version=f"v{version}"), version=f"v{version}")
    for host in estate.masters:
        estate = estate.having(host, etcd=estate.states[host].etcd | {"version": etcd})
    return estate


def towards(estate, version, etcd):
    return estate.but(artifacts=artifacts(version, f"{etcd}-0"), operation="upgrade")


def patch(kind, **body):
    return [{"kind": kind, **body}]


def test_a_release_is_warned_of_from_the_day_after_its_end_of_life():
    assert said("1.34.3", "2026-10-27") == ""
    assert said("1.34.3", "2026-10-28") == (
        "Kubernetes 1.34.3 reached its end of life on 2026-10-27, and gets no security fixes. Upstream supports 1.35"
        " and later."
    )


def test_a_collection_that_has_outlived_its_table_advises_no_dead_release():
    assert "upgrade the collection" in said("1.36.4", "2030-01-01")


@pytest.mark.parametrize(("version", "warned"), [("1.37.4", False), ("1.38.0", True), ("1.45.0", True)])
def test_a_minor_that_is_newer_than_slipway_knows_is_warned_of(version, warned):
    assert ("is newer than 1.37" in said(version, "2026-12-29")) == warned


def test_the_warning_reaches_the_user_and_stops_nothing(tmp_path):
    (tmp_path / "hosts.ini").write_text("[masters]\nm1 ansible_host=192.0.2.11\n")
    given = "slipway_version=1.31.4 slipway_cni=routed slipway_render_dir=out"
    done = ansible("ansible-playbook", ROOT / "playbooks/render.yml", "-i", "hosts.ini", "-e", given, folder=tmp_path)
    assert done.returncode == 0, done.stdout
    assert "1.31.4 reached its end of life on 2025-11-11" in " ".join((done.stdout + done.stderr).split())


def test_every_pinned_minor_has_its_date_its_crictl_and_its_cri_o():
    def minors(name):
        return {kinds.release(key.split("/")[1]).minor for key in TABLE if key.startswith(f"{name}/")}

    # The earlier ones are pinned for an upgrade to pass through.
    installed = {minor for minor in minors("kubeadm") if minor >= 34}
    assert {35, 36} <= installed <= minors("crictl") & minors("cri-o")
    assert minors("kubeadm") <= set(support.END_OF_LIFE)


@pytest.mark.parametrize("version", ["1.37.4", "1.38.0"])
def test_an_unpinned_release_has_published_checksums_and_the_newest_pinned_crictl(version):
    found = sourcing.from_upstream(builders.settings(version=version, cni="routed"))[0]
    kubeadm, crictl = (found.binary(name, "amd64") for name in ("kubeadm", "crictl"))
    assert kubeadm.checksum_url == f"https://dl.k8s.io/release/v{version}/bin/linux/amd64/kubeadm.sha256"
    assert (crictl.version, crictl.sha256) == ("1.36.0", TABLE["crictl/1.36.0/amd64"])


def test_sums_can_be_taken_from_kubespray(tmp_path, monkeypatch):
    def rows(*versions):
        return {arch: dict.fromkeys(versions, f"sha256:{arch}") for arch in ("amd64", "arm64", "ppc64le")}

    theirs = {f"{name}_checksums": rows("1.99.0") for name in ("crio_archive", "crictl", "kubeadm", "kubelet", "runc")}
    (tmp_path / "theirs.yml").write_text(yaml.safe_dump(theirs | {"kubectl_checksums": rows("1.99.0", "1.20.0")}))
    (table := tmp_path / "table.json").write_text("{}")
    monkeypatch.setattr("sys.argv", ["refresh", f"--table={table}", f"--kubespray={tmp_path / 'theirs.yml'}"])
    refresh_checksums.main()
    names = ("cri-o", "crictl", "kubeadm", "kubelet", "kubectl")
    assert json.loads(table.read_text()) == {
        f"{name}/1.99.0/{arch}": arch for name in names for arch in ("amd64", "arm64")
    }


@pytest.mark.parametrize(
    ("held", "refused", "warned"),
    [("3.5.19", True, False), ("3.5.21", False, True), ("3.5.26", False, True), ("3.5.32", False, False)],
)
def test_what_etcd_3_6_requires_is_refused_and_what_it_advises_is_a_warning(held, refused, warned):
    findings = towards(running("1.33.4", held), "1.34.3", "3.6.5").attempt().findings
    way_out = "with Kubernetes 1.33.4 and slipway_etcd_version 3.5.32 first"
    found = [" ".join(problems.sentences(findings, fatal=fatal)) for fatal in (True, False)]
    assert [(bool(text), way_out in text) for text in found] == [(refused, refused), (warned, warned)]


def test_the_way_to_etcd_3_7_leads_through_3_6_11():
    old = running("1.36.4", "3.6.8")
    assert "etcd 3.6.8 must reach 3.6.11 before 3.7" in towards(old, "1.37.4", "3.7.0").problem()
    between = towards(old, "1.36.4", "3.6.11").setting(etcd_version="3.6.11").plan()
    assert "etcd" in shares(between, "control_planes")["m1"].restarts
    assert towards(running("1.36.4", "3.6.11"), "1.37.4", "3.7.0").problems() == []


def test_an_etcd_step_that_has_begun_can_be_finished():
    estate = running("1.36.4", "3.6.8").having("m1", etcd={"version": "3.7.0", "leads": True, "has_leader": True})
    assert towards(estate, "1.37.4", "3.7.0").problems() == []


def test_etcd_s_step_is_named_along_with_other_problems():
    estate = towards(running("1.35.8", "3.5.32"), "1.35.8", "3.7.0").having("w1", has_systemd=False)
    assert [words for words in ("in one step", "systemd") if words not in " ".join(estate.problems())] == []


@pytest.mark.parametrize(
    ("version", "pin", "way_out"),
    [
        ("1.35.8", "3.5.32", ""),
        ("1.36.0", "3.5.32", "3.6 or later"),
        ("1.36.0", "3.6.11", ""),
        ("1.33.4", "3.7.0", "3.6 or earlier"),
        ("1.34.3", "3.7.0", ""),
    ],
)
def test_an_etcd_that_cannot_take_kubeadm_s_flags_is_refused(blank, version, pin, way_out):
    found = blank.but(artifacts=artifacts(version, f"{pin}-0")).setting(etcd_version=pin).problems()
    assert [text.endswith(f"choose {way_out}.") for text in found] == [True] * bool(way_out)


def kubelet_flag(name):
    return patch("JoinConfiguration", nodeRegistration={"kubeletExtraArgs": {name: "x"}})


@pytest.mark.parametrize(
    ("name", "last", "first", "given"),
    [
        ("pod-infra-container-image", "1.34.3", "1.35.0", kubelet_flag("pod-infra-container-image")),
        ("containerd", "1.36.4", "1.37.0", kubelet_flag("containerd")),
        ("PublicKeysECDSA", "1.36.4", "1.37.0", patch("ClusterConfiguration", featureGates={"PublicKeysECDSA": True})),
    ],
)
def test_what_a_release_has_removed_is_refused_from_then_on(blank, name, last, first, given):
    estate = blank.setting(kubeadm_patches=given)
    assert estate.but(artifacts=artifacts(last)).problems() == []
    assert f" has {name}, " in estate.but(artifacts=artifacts(first)).problem()


def test_an_experimental_flag_is_refused_from_etcd_3_7_on(blank):
    flags = {"extraArgs": {"experimental-compact-hash-check-enabled": "true"}}
    estate = blank.setting(kubeadm_patches=patch("ClusterConfiguration", etcd={"local": flags}))
    assert estate.but(artifacts=artifacts("1.36.4", "3.6.8-0")).problems() == []
    assert "which etcd 3.7.0 no longer has" in estate.but(artifacts=artifacts("1.37.4", "3.7.0-0")).problem()


ALLOWED = {"kubelet_config": {"failCgroupV1": False}}


@pytest.mark.parametrize(
    ("version", "given", "needs"),
    [
        ("1.34.3", {}, []),
        ("1.34.3", {"kubelet_config": {"failCgroupV1": True}}, ["failCgroupV1"]),
        ("1.35.0", {}, ["failCgroupV1", "SystemVerification"]),
        ("1.35.0", ALLOWED, ["SystemVerification"]),
        ("1.35.0", {"ignore_preflight_errors": "all"}, ["failCgroupV1"]),
        ("1.35.0", ALLOWED | {"ignore_preflight_errors": "SystemVerification"}, []),
    ],
)
def test_cgroup_v1_needs_the_consent_of_both_the_kubelet_and_kubeadm(blank, version, given, needs):
    text = " ".join(blank.but(artifacts=artifacts(version)).having("w1", cgroup_version=1).setting(**given).problems())
    assert ([each for each in ("failCgroupV1", "SystemVerification") if each in text], bool(text)) == (
        needs,
        bool(needs),
    )


def test_an_upgrade_on_cgroup_v1_needs_only_the_kubelet_s_consent_which_one_node_can_give():
    estate = towards(running("1.34.3", "3.6.5"), "1.35.8", "3.6.6").having("w1", cgroup_version=1)
    assert estate.problem().endswith("or set failCgroupV1 to false in slipway_kubelet_config.")
    assert estate.setting("w1", node_kubeadm_patches=patch("KubeletConfiguration", failCgroupV1=False)).problems() == []


def subject(estate):
    [certificate] = x509.load_certificates(estate.states["m1"].credentials[CLIENT]["certificate"])
    return certificate.subject.rfc4514_string()


@pytest.mark.parametrize(
    ("last", "first"),
    [("1.33.11", "1.33.12"), ("1.34.7", "1.34.8"), ("1.35.4", "1.35.5"), ("1.36.0", "1.36.1"), ("1.32.13", "1.37.0")],
)
def test_the_api_server_calls_the_kubelets_as_an_admin_only_where_kubeadm_s_does(blank, last, first):
    assert "O=kubeadm:cluster-admins" in subject(blank.but(artifacts=artifacts(last)).applied())
    assert subject(blank.but(artifacts=artifacts(first)).applied()) == "CN=kube-apiserver-kubelet-client"


def test_an_upgrade_narrows_that_certificate_with_the_restart_that_it_makes_anyway():
    made = towards(running("1.35.4", "3.6.6"), "1.35.8", "3.6.6").plan()
    leaves = shares(made, "control_planes")["m1"].work.leaves
    assert ([leaf.name for leaf in leaves], made.hosts["m1"].restarts) == ([CLIENT], ["kubelet"])


def test_a_cluster_that_has_the_admin_s_certificate_keeps_it_until_a_renewal(blank, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(k8s, "binds_kubelet_client", lambda _: False)
        built = blank.but(artifacts=artifacts("1.35.8")).applied()
    assert built.restarts() == {}
    renewed = built.but(operation="renew_certs")
    [leaf] = (leaf for leaf in renewed.plan().hosts["m1"].work.leaves if leaf.name == CLIENT)
    assert leaf.profile == x509.Profile(k8s.KUBELET_CLIENT, usages=frozenset(["client"]))


def test_going_back_to_a_release_without_the_binding_brings_the_admin_s_certificate_back(blank):
    built = blank.but(artifacts=artifacts("1.35.8")).applied()
    context, view = built.context("m1"), built.states["m1"].credentials
    wanted = certificates.leaves(
        context.documents.cluster, "m1", context.node.ip, context.settings, kinds.release("1.35.4")
    )
    issuers = {name: held["certificate"] for name, held in view.items()}
    assert [leaf.name for leaf in certificates.due(wanted, view, issuers, context.settings, built.now)] == [CLIENT]


@pytest.mark.parametrize(("version", "roles"), [("1.35.4", []), ("1.35.5", ["system:kubelet-api-admin"]), ("", [])])
def test_an_upgrade_binds_the_user_before_it_touches_a_file(monkeypatch, version, roles):
    created = []

    class Api:
        def __init__(self, patience):
            self.create = lambda _, item: created.append((item["roleRef"]["name"], item["subjects"][0]["name"]))

    def stop(_):
        raise InterruptedError

    monkeypatch.setattr(kube, "Api", Api)
    monkeypatch.setattr(components.disk, "read", stop)
    request = {"files": [], "obsolete": [], "kubelet": {}, "inputs": {"kube-apiserver": ""}, "ip": "", "timeout": 1}
    with pytest.raises(InterruptedError):
        components.reconfigure(None, request | {"upgrading": version})
    assert created == [(role, "kube-apiserver-kubelet-client") for role in roles]
