"""The key of tokens and the key of Secrets are replaced."""

from scenarios.credentials import is_accepted, keys_in_etcd, with_token
from scenarios.cuts import after

KEYS = {"playbook": "playbooks/rotate.yml", "slipway_rotate": "service-account-key,encryption-key"}


def test_rotation(cluster, lab):
    token = with_token(lab.kubectl("create token default --duration=9h"))
    old_keys = keys_in_etcd(lab)
    third_turn = after("TASK [Note the stage", *["TASK [Wait until the other masters"] * 3)
    cluster.predicted_despite_blip("m3", third_turn, **KEYS, slipway_rotate_until="sign")
    assert is_accepted(lab, cluster.masters, token)
    cluster.assert_whole("the stages trust and sign, with SSH to m3 cut")

    # The pause is where users hand out new tokens.
    cluster.writes.renew()
    lab.predicted(**KEYS)
    assert not is_accepted(lab, cluster.masters, token)
    [new_key] = keys_in_etcd(lab)
    assert new_key not in {None, *old_keys}
    cluster.assert_whole("the stage finish")
