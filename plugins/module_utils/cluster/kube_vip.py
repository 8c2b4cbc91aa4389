"""kube-vip's static pod, by which another installer may have floated the API's address."""

from __future__ import annotations

import re

from ..host import disk
from ..shared import layout
from ..shared.state import KubeVip

# The others may hold a password.
_VARIABLES = ("address", "vip_address", "port", "cp_enable", "vip_arp", "svc_enable", "lb_enable", "bgp_enable")
_VARIABLE = re.compile(r"""- name: ["']?(\w+)["']?\s+value: ["']?([^\s"']*)""")


def find() -> KubeVip | None:
    """A host has no reader of YAML. kube-vip and kubespray both write the manifest in this one form."""
    for name in disk.listing(layout.MANIFESTS_DIR):
        path = f"{layout.MANIFESTS_DIR}/{name}"
        text = (disk.read(path) or "") if name.endswith((".yaml", ".yml")) else ""
        pod = re.search(r"""(?m)^  name: ["']?([\w.-]+)""", text)
        if pod and re.search(r"image: \S*kube-vip", text):
            variables = {key: value for key, value in _VARIABLE.findall(text) if key in _VARIABLES}
            return {"manifest": path, "pod": pod[1], "variables": variables}
    return None
