"""A released commit leaves the masters with different encryption keys, and today's code heals that."""

import pytest
from scenarios import releases
from scenarios.credentials import assert_all_readable, is_readable, write_secret
from scenarios.cuts import ApiCut, SshCut, after
from scenarios.harness import Lab
from scenarios.saved_labs import SavedLab

# Its rotation goes on without a master that it has lost.
SPLITTING_COMMIT = "6ae40df"
MASTERS = ["m1", "m2", "m3"]
ROTATE = {"playbook": "playbooks/rotate.yml", "slipway_rotate": "encryption-key"}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return releases.check_out(SPLITTING_COMMIT, tmp_path_factory.mktemp("released"))


@pytest.fixture
def lab(released, tmp_path):
    """It is split after it is loaded, because a boot would change how its API servers fail."""
    made = SavedLab("released-3-1", SPLITTING_COMMIT, lambda: Lab(3, 1).play(cwd=released))
    made.set(slipway_confirm="kubernetes", slipway_backup_file=f"{tmp_path}/")
    write_secret(made, "m1", "before")
    third_turn = after("PLAY [Open the stage trust", *["PLAY [Change the masters, one at a time"] * 3)
    missed_turn = SshCut(made, "m3", 12, third_turn)
    # A balancer may send the rewriting of a Secret to m3, which would stop the run short of the split.
    missed_rewrite = ApiCut(made, "m3", 15, after("PLAY [Close the stage sign"))

    def watch(said):
        missed_turn.watch(said)
        missed_rewrite.watch(said)

    with missed_turn, missed_rewrite:
        run = made.play(cwd=released, watch=watch, fails=True, **ROTATE)
    assert "The old keys are gone" in run.text, run.output[-3000:]
    write_secret(made, "m3", "stranded")
    assert [is_readable(made, master, "before") for master in MASTERS] == [True, True, False]
    assert [is_readable(made, master, "stranded") for master in MASTERS] == [False, False, True]
    return made


@pytest.mark.parametrize("options", [{}, ROTATE], ids=["site", "rotate"])
def test_the_next_run_makes_every_secret_readable_through_every_api_server(lab, options):
    lab.play(**options)
    for master in MASTERS:
        write_secret(lab, master, f"through-{master}")
    assert_all_readable(lab, MASTERS, ["before", "stranded", *(f"through-{master}" for master in MASTERS)])
    assert len({lab.ssh(master, "cat /etc/kubernetes/pki/encryption.json") for master in MASTERS}) == 1
    lab.assert_one_cluster(MASTERS, ["w1"])
    if options == ROTATE:
        # The release's cluster still lacks today's defaults. None of them concerns an API server.
        assert "kube-apiserver" not in {component for _, component in lab.play().restarts}
    assert lab.play().changed == 0
    assert lab.status()["healthy"]
