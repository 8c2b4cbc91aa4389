"""Reading kube-vip's manifest on a host, which has no reader of YAML."""

from plugins.module_utils.cluster import kube_vip
from plugins.module_utils.shared import layout

MANIFEST = """\
metadata:
  name: kube-vip
spec:
  containers:
  - env:
    - name: vip_arp
      value: "true"
    - name: "address"
      value: '192.0.2.250'
    - name: bgp_peerpass
      value: hunter2
    image: ghcr.io/kube-vip/kube-vip:v1.0.3
"""


def test_it_is_found_under_any_name_and_its_password_stays_on_the_host(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "MANIFESTS_DIR", str(tmp_path))
    (tmp_path / "etcd.yaml").write_text("metadata:\n  name: etcd\n")
    assert kube_vip.find() is None
    (tmp_path / "vip.yml").write_bytes(MANIFEST.replace("\n", "\r\n").encode())
    variables = {"vip_arp": "true", "address": "192.0.2.250"}
    assert kube_vip.find() == {"manifest": f"{tmp_path}/vip.yml", "pod": "kube-vip", "variables": variables}
