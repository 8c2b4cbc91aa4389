"""A rotation's plans, carried out on files in memory with real keys."""

import json
from dataclasses import replace
from datetime import timedelta

import pytest

from plugins.module_utils.shared import convergence, layout
from plugins.module_utils.steps import rotating
from plugins.plugin_utils.formats import x509
from plugins.plugin_utils.pki import certificates, encryption, rotation_record
from plugins.plugin_utils.planning import grounds, module_requests
from unit import builders
from unit.estate import CONTROL_PLANE, Estate, arguments, order, view_of

ALL = "ca,service-account-key,encryption-key"
PREFIX = f"{layout.KUBERNETES_DIR}/"
OWN_CA_FILE = {
    "target": "kube-apiserver",
    "type": "json",
    "patch": [{"op": "add", "path": "/spec/containers/0/command/-", "value": "--client-ca-file=/etc/all.crt"}],
}
OPENING = "Check what depends on the old keys"


def stages(plan):
    return [stage for _, stage in arguments(plan, OPENING)]


class Hosts:
    """Each host's files below /etc/kubernetes, and the run that changes them."""

    def __init__(self, built, monkeypatch, kinds=ALL):
        self.estate = built.but(operation="rotate").setting(confirm="kubernetes", rotate=kinds)
        self.old, self.monkeypatch = built.shared | {layout.ENCRYPTION: encryption.new()}, monkeypatch
        self.files = {host: dict(self.old) for host in built.masters}
        self.files |= {host: {layout.CA: self.old[layout.CA]} for host in built.workers}
        self.known = {host: set() for host in self.files}

    def observed(self):
        estate = self.estate
        for host, files in self.files.items():
            self.monkeypatch.setattr(rotating.disk, "read", lambda _, files=files: files.get(layout.ROTATION))
            self.known[host] |= convergence.certificate_digests(files[layout.CA])
            estate = estate.having(
                host,
                authorities={name: convergence.digest(files[name]) for name in layout.SHARED_FILES if name in files},
                credentials=estate.states[host].credentials | view_of(files),
                known_cas={layout.CA: sorted(self.known[host])},
                rotation=rotating.view(),
                encryption_providers=["secretbox", "identity"],
            )
        return estate

    def note(self, progress):
        for files in (files for files in self.files.values() if layout.ROTATION in files):
            files[layout.ROTATION] = json.dumps(json.loads(files[layout.ROTATION]) | {"progress": progress})
            if (progress["stage"], progress["done"]) == ("finish", True):
                del files[layout.ROTATION]

    def turns(self, **settings):
        estate = self.observed().setting(**settings)
        plan, common = estate.plan(), estate.spec().common
        keeper = self.files[plan.cluster.ca_holder]
        whole, _ = arguments(plan, OPENING)[0]
        progress = whole.progress
        for turn in plan.turns:
            stage = turn.title.split()[-1]
            if any(step.title.startswith(OPENING) for step in turn.steps):
                if (progress["stage"], progress["done"]) != (stage, True):
                    progress = progress | {"serial": progress["serial"] + 1, "stage": stage, "done": False}
                if layout.ROTATION not in keeper and not whole.progress["stage"]:
                    keeper[layout.ROTATION] = rotation_record.begin(
                        self.old, whole.kinds, common, estate.now, progress, is_recovery=whole.is_recovery
                    )
                self.note(progress)
            if turn.title.startswith("Close the stage"):
                progress = progress | {"serial": progress["serial"] + 1, "done": True, "signed": int(stage == "sign")}
                self.note(progress)
            for host, own in turn.plans.items():
                files = self.files[host]
                context = builders.context(settings=common, node=own.node, state=own.state, cluster=plan.cluster)
                shared = rotation_record.files_of(keeper, stage)
                for file in module_requests.issue(context, own, shared, estate.now).files:
                    # A host reports only what differs.
                    assert files.get(file.path.removeprefix(PREFIX)) != file.content, (host, stage, file.path)
                    files[file.path.removeprefix(PREFIX)] = file.content
                for path in own.work.obsolete:
                    files.pop(path.removeprefix(PREFIX), None)
                yield host, stage

    def run(self, **settings):
        return list(self.turns(**settings))

    def assert_all_understand_each_other(self):
        masters = [self.files[host] for host in self.estate.masters]
        for one, other in ((one, other) for one in masters for other in masters):
            assert x509.public_pem(x509.load_key(one["pki/sa.key"])) in other["pki/sa.pub"]
            writer = json.loads(one[layout.ENCRYPTION])["resources"][0]["providers"][0]["secretbox"]["keys"][0]
            assert writer["secret"] in other[layout.ENCRYPTION]
            for name in ("ca", "etcd/ca", "front-proxy-ca"):
                trusted = map(x509.public_pem, x509.load_certificates(other[f"pki/{name}.crt"]))
                assert x509.public_pem(x509.load_key(one[f"pki/{name}.key"])) in trusted

    def assert_replaced(self):
        [shared] = {
            json.dumps({name: self.files[host].get(name) for name in layout.SHARED_FILES})
            for host in self.estate.masters
        }
        new = {name: text for name, text in json.loads(shared).items() if text}
        assert set(new) == set(self.old)
        assert [name for name in new if self.old[name].strip() in new[name]] == []
        assert {files[layout.CA] for files in self.files.values()} == {new[layout.CA]}


@pytest.fixture
def hosts(built, monkeypatch):
    return Hosts(built, monkeypatch)


@pytest.mark.parametrize("killed_after", range(14))
def test_wherever_it_is_killed_the_masters_understand_each_other_and_the_next_run_does_only_the_rest(
    hosts, killed_after
):
    done = []
    for turn in hosts.turns():
        done.append(turn)
        hosts.assert_all_understand_each_other()
        if len(done) > killed_after:
            break
    for turn in hosts.turns():
        assert turn not in done or turn[0].startswith("w")
        hosts.assert_all_understand_each_other()
    hosts.assert_replaced()


def test_it_pauses_and_the_old_keys_sign_again(hosts):
    hosts.run(rotate_until="sign")
    assert hosts.run(rotate_until="sign") == []
    assert hosts.files["m2"]["pki/ca.key"] != hosts.old["pki/ca.key"]
    for _ in hosts.turns(rotate_until="trust"):
        hosts.assert_all_understand_each_other()
    assert {name: hosts.files["m2"][name] for name in hosts.old if name.endswith(".key")}.items() <= hosts.old.items()
    hosts.run()
    hosts.assert_replaced()


def test_a_client_that_has_only_the_old_ca_verifies_the_new_certificate_until_the_finish(hosts):
    def chain():
        return x509.load_certificates(hosts.files["m1"][f"{certificates.API_SERVING}.crt"])

    hosts.run(rotate_until="sign")
    [old], (leaf, bridge) = x509.load_certificates(hosts.old[layout.CA]), chain()
    assert (x509.is_signed_by(leaf, old), x509.is_signed_by(leaf, bridge), x509.is_signed_by(bridge, old)) == (
        False,
        True,
        True,
    )
    hosts.run()
    assert len(chain()) == 1


@pytest.mark.parametrize(
    ("kinds", "of_master", "workers"),
    [
        ("encryption-key", CONTROL_PLANE, []),
        ("service-account-key", [*CONTROL_PLANE, "kubelet"], ["w1", "w2"]),
    ],
)
def test_only_what_uses_a_key_restarts_for_it(built, monkeypatch, kinds, of_master, workers):
    hosts = Hosts(built, monkeypatch, kinds)
    restarts = hosts.observed().restarts()
    assert (restarts["m1"], [host for host in restarts if host.startswith("w")]) == (of_master, workers)
    hosts.run()
    assert hosts.files["m3"]["pki/ca.key"] == hosts.old["pki/ca.key"]


def test_a_worker_that_was_off_is_named_and_later_brought_back_by_site(hosts):
    hosts.estate = hosts.estate.but(unreachable=("w2",))
    whole, _ = arguments(hosts.observed().plan(), OPENING)[0]
    assert whole.absent_nodes == ["w2"]
    hosts.run()
    later = hosts.observed().but(operation="site", unreachable=())
    assert {PREFIX + layout.CA, layout.KUBELET_IDENTITY} <= set(later.written("w2"))
    assert later.plan().cluster.late_nodes == ("w2",)
    assert "different clusters" in later.having("w2", Estate().applied().states["w2"]).problems()[0]


def test_an_expired_ca_is_replaced_on_all_masters_at_once(hosts):
    hosts.estate = hosts.estate.but(now=builders.NOW + timedelta(days=4000))
    assert "Replace it first, with slipway_rotate=ca" in hosts.observed().problem()
    plan = hosts.observed().setting(rotate="ca").plan()
    assert (stages(plan), order(plan)["backing_up"]) == (["finish"], [])
    assert len(hosts.run(rotate="ca")) == 5
    assert {len(x509.load_certificates(files[layout.CA])) for files in hosts.files.values()} == {1}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda estate: estate.setting(rotate=None), "slipway_rotate is not set"),
        (lambda estate: estate.setting(confirm=None), "slipway_confirm is not set"),
        (lambda estate: estate.but(unreachable=("m3",)), "this run lacks m3"),
        (lambda estate: estate.but(limit=("m1", "m2", "w1")), "this run lacks m3"),
        (lambda estate: estate.having("m2", cluster=None), "only on a healthy control plane, and m2"),
        (lambda estate: estate.having("m1", encryption_providers=["kms", "secretbox"]), "kms writes them"),
        (
            lambda estate: estate.setting(ca_cert=estate.shared[layout.CA], ca_key=estate.shared["pki/ca.key"]),
            "is the CA that the cluster has",
        ),
        (lambda estate: estate.setting("m2", node_static_pod_patches=OWN_CA_FILE), "does not replace"),
        (
            lambda estate: estate.setting(api_server_args={"client-ca-file": "/etc/kubernetes/pki/all.crt"}),
            "does not replace",
        ),
    ],
)
def test_what_would_go_wrong_is_refused_first(hosts, change, words):
    assert words in " ".join(change(hosts.observed()).problems())


def test_a_rotation_under_way_is_finished_before_another(hosts):
    hosts.run(rotate_until="trust")
    assert "Finish it first" in hosts.observed().setting(rotate="ca").problem()


def test_an_adopted_configuration_keeps_its_providers_and_its_exemptions():
    text = """
    kind: EncryptionConfiguration
    resources:
      - {resources: [events], providers: [{identity: {}}]}
      - resources: ['*.*']
        providers: [{aescbc: {keys: [{name: a, secret: b}]}}, {aesgcm: {keys: []}}, {kms: {name: e}}]
    """
    trust, sign, finish = encryption.with_new_key(text, "new")
    assert [encryption.start_of_secrets(each) for each in (trust, sign)] == [
        "k8s:enc:aescbc:v1:a:",
        "k8s:enc:aescbc:v1:new:",
    ]
    events, rest = json.loads(finish)["resources"]
    assert (events["providers"], [next(iter(each)) for each in rest["providers"]]) == (
        [{"identity": {}}],
        ["aescbc", "kms"],
    )
    assert [key["name"] for key in rest["providers"][0]["aescbc"]["keys"]] == ["new"]


def shown(hosts):
    """The record, and each host as it would answer now."""
    states = hosts.observed().states
    return states["m1"].rotation, states


@pytest.mark.parametrize("stage", ["trust", "sign"])
def test_a_stage_is_shown_only_once_every_host_has_had_its_turn(hosts, stage):
    waiting = list(hosts.files)
    for host, now_at in hosts.turns(rotate_until=stage):
        if now_at == stage:
            waiting.remove(host)
            record, states = shown(hosts)
            assert sorted(reason.split()[0] for reason in grounds.lacking(record, stage, states)) == sorted(waiting)
    assert waiting == []


def test_files_that_an_api_server_has_not_restarted_with_prove_nothing(hosts):
    hosts.run(rotate_until="sign")
    record, states = shown(hosts)
    states["m3"] = replace(states["m3"], components={})
    assert list(grounds.lacking(record, "sign", states)) == [
        "m3 has the files of the stage sign, and has not restarted with them"
    ]


def test_no_key_is_dropped_while_a_master_that_missed_a_stage_signs_with_it(hosts):
    hosts.run(rotate_until="trust")
    left_behind = dict(hosts.files["m3"])
    for turn in hosts.turns():
        if turn == ("m1", "finish"):
            break
    hosts.files["m3"] = left_behind
    assert stages(hosts.observed().plan()) == ["sign", "finish"]
    hosts.run()
    hosts.assert_replaced()
