"""Each real kubelet judges a configuration, and stops before it could touch anything."""

import json

import pytest
from slipway_lab import conda

from plugins.module_utils.shared import layout
from plugins.module_utils.steps import kubelet_trial
from unit.programs import VERSIONS


@pytest.mark.parametrize("version", VERSIONS)
def test_its_own_words_come_back(tmp_path, monkeypatch, version):
    def objection(*flags, **fields):
        document = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", **fields}
        (tmp_path / "config").write_text(json.dumps(document))
        return kubelet_trial.objection(str(tmp_path / "config"), list(flags), str(tmp_path))

    monkeypatch.setattr(layout, "BIN_DIR", str(conda.kubernetes(version)))
    assert objection("--node-ip=192.0.2.1", maxPods=50, rotateCertificates=True) == ""
    assert "maxPods" in objection(maxPods=-1)
    assert "NoSuchGate" in objection(featureGates={"NoSuchGate": True})
    assert "no-such-flag" in objection("--no-such-flag=1")
    assert "TypeMeta" not in objection(imageGCHighThresholdPercent=101)
