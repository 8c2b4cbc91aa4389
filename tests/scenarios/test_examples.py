"""The inventories in examples/, with the lab's addresses and binaries in place of their own."""

import json
import shutil

import pytest
import yaml
from scenarios.harness import INVENTORY, ROOT, Lab
from scenarios.test_addons import with_programs

# The lab's .11 to .13 are its masters too.
_ADDRESSES = {"192.0.2.[21:22]": "10.77.0.[101:102]", "192.0.2.21": "10.77.0.101", "192.0.2.22": "10.77.0.102"}
_ADDRESSES |= {"192.0.2.240-192.0.2.250": "10.77.0.250-10.77.0.254", "192.0.2.": "10.77.0."}
_SIZES = {"smallest": (1, 0), "production": (3, 2), "air-gapped": (3, 2)}


def install(name, folder, own_addons=()):
    lab = Lab(*_SIZES[name])
    of_lab = lab.settings() | {"slipway_kubeconfig_file": str(folder / "kubeconfig")}
    shutil.rmtree(INVENTORY)
    shutil.copytree(ROOT / "examples" / name, INVENTORY)
    for path in filter(lambda path: path.is_file(), INVENTORY.rglob("*")):
        for old, new in _ADDRESSES.items():
            path.write_text(path.read_text().replace(old, new))
    if name == "production":
        # The charts are in registries that the lab does not reach.
        listed = yaml.safe_load((INVENTORY / "group_vars/all.yml").read_text())["slipway_addons"]
        of_lab["slipway_addons"] = [*listed[:4], *own_addons]
        for host in ("m1", "m2", "m3", "w1", "w2"):
            lab.ssh(host, "mkdir /var/data /data && mount --bind /var/data /data")
            lab.ssh(host, "ip link add nodelocaldns type dummy || ip link add nodelocaldns type bridge")
    lab.play(**of_lab)
    assert lab.play(**of_lab).changed == 0
    return lab, of_lab


@pytest.mark.parametrize(
    "name", ["smallest", *(pytest.param(name, marks=with_programs) for name in ("production", "air-gapped"))]
)
def test_it_builds_a_healthy_cluster(name, tmp_path):
    lab, of_lab = install(name, tmp_path)
    lab.play(playbook="playbooks/status.yml", slipway_status_file=str(tmp_path / "status"), **of_lab)
    assert len(json.loads((tmp_path / "status").read_text())["nodes"]) == sum(_SIZES[name])
