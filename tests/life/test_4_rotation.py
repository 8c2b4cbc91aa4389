"""The CAs, the key of tokens and the key of Secrets are replaced."""

import base64
import json
import re

from life.cluster import OUTAGE
from scenarios.credentials import is_accepted, keys_in_etcd, leaked_admin, with_token
from scenarios.cuts import after
from scenarios.harness import eventually
from scenarios.writes import PodWrites

ALL = {"playbook": "playbooks/rotate.yml", "slipway_rotate": "ca,service-account-key,encryption-key"}
LEGACY = {
    "apiVersion": "v1",
    "kind": "Secret",
    "type": "kubernetes.io/service-account-token",
    "metadata": {"name": "legacy", "annotations": {"kubernetes.io/service-account.name": "default"}},
}


def test_rotation(cluster, lab):
    def accepted(*logins):
        return [is_accepted(lab, cluster.masters, login) for login in logins]

    caller = PodWrites(lab, "w1")
    lab.kubectl("create -f -", stdin=json.dumps(LEGACY))
    admin = leaked_admin(lab, cluster.masters)
    token = with_token(lab.kubectl("create token default --duration=9h"))
    legacy = legacy_login(lab)
    old_keys = keys_in_etcd(lab)

    third_turn = after("PLAY [Open the stage trust", *["PLAY [Change the masters, one at a time"] * 3)
    cluster.predicted_despite_blip("m3", third_turn, **ALL, slipway_rotate_until="sign")
    assert lab.status()["rotation"]["stage"] == "sign"
    assert lab.play(**ALL, slipway_rotate_until="sign").changed == 0
    assert lab.play().changed == 0
    assert accepted(admin, token) == [True, True]
    for arguments in (["--check"], []):
        refusal = lab.play(*arguments, **ALL, fails=True)
        assert f"caller/{caller.pod}." in refusal.text
        assert refusal.changed == 0
    cluster.assert_whole("the stages trust and sign, with SSH to m3 cut")
    caller.check("the same, from a pod", longest=OUTAGE)

    cluster.writes.renew()
    caller.renew()
    lab.predicted(**ALL)
    assert accepted(admin, token, legacy, legacy_login(lab)) == [False, False, False, True]
    [new_key] = keys_in_etcd(lab)
    assert new_key not in {None, *old_keys}
    assert_one_ca_everywhere(cluster, lab)
    assert lab.play().changed == 0
    assert lab.status()["rotation"] is None
    cluster.assert_whole("the stage finish")
    caller.check("the same, from a pod", longest=OUTAGE)
    caller.stop()


def legacy_login(lab):
    token = eventually(lambda: lab.get("secret legacy").get("data", {}).get("token", ""))
    return with_token(base64.b64decode(token).decode())


def assert_one_ca_everywhere(cluster, lab):
    ca = lab.ssh("m1", "cat /etc/kubernetes/pki/ca.crt")
    assert ca.count("BEGIN") == 1
    trusted = lab.get("-n kube-system configmap extension-apiserver-authentication")["data"]
    assert trusted["client-ca-file"].strip() == ca
    public = lab.get("-n kube-public configmap cluster-info")["data"]["kubeconfig"]
    for config in (public, (cluster.folder / "admin.conf").read_text()):
        assert base64.b64decode(re.search(r"authority-data: (\S+)", config)[1]).decode().strip() == ca
