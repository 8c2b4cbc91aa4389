"""Telling a crash loop from a slow start."""

import pytest

from plugins.module_utils import static_pods
from plugins.module_utils.process import HostError


@pytest.mark.parametrize("earlier", [0, 3])
def test_only_crashes_since_the_pod_s_own_wait_began_make_a_loop(tmp_path, monkeypatch, earlier):
    old, new = tmp_path / "old", tmp_path / "new"
    for folder in (old, new):
        folder.mkdir()
    monkeypatch.setattr(static_pods, "log_folders", lambda _: {str(old), str(new)})
    (new / f"{earlier}.log").touch()
    watch = static_pods.crash_watch("kube-controller-manager", {str(old)})
    (old / "9.log").touch()
    (new / f"{earlier + 1}.log").touch()
    watch()
    (new / f"{earlier + 2}.log").touch()
    with pytest.raises(HostError, match="kube-controller-manager keeps exiting"):
        watch()
