#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: probe
short_description: Internal. Try the ports of the other hosts, a floating address, and someone else's etcd
description:
  - Runs only where a host is about to join, to float an address or to rely on that etcd, and changes nothing.
extends_documentation_fragment: slipway.kubernetes.internal
"""

import ssl

from ..module_utils.cluster import etcd
from ..module_utils.host import data_dirs, disk, web
from ..module_utils.network import neighbours, reach
from ..module_utils.shared import calls, layout
from ..module_utils.steps import entry


def of_external_etcd(request: calls.ExternalEtcd) -> list[str]:
    stem = f"{layout.KUBERNETES_DIR}/{layout.ETCD_CLIENT}"
    identity = request["identity"] or f"{disk.read(f'{stem}.crt')}\n{disk.read(f'{stem}.key')}"
    try:
        client = etcd.Etcd(request["endpoints"], web.tls(request["ca"], identity))
    except ssl.SSLError:
        return ["has no usable client certificate for etcd. Give slipway_etcd_cert with its own slipway_etcd_key."]
    troubles = client.troubles()
    if (any if request["needs_all"] else all)(troubles.values()):
        reasons = "; ".join(filter(None, troubles.values()))
        return [f"cannot use slipway_etcd_endpoints: {reasons}. Check them, slipway_etcd_ca and slipway_etcd_cert."]
    if request["prefix"] and client.has_keys(request["prefix"]):
        return [
            f"would take over another cluster's data, for slipway_etcd_endpoints has keys below {request['prefix']}."
            " Have them deleted, or give another etcd-prefix in slipway_api_server_args."
        ]
    return []


if __name__ == "__main__":
    entry.serve(
        entry.answers(calls.PROBE_ETCD, of_external_etcd),
        entry.answers(calls.PROBE_FOLDERS, lambda folders: list(data_dirs.obstacles(folders))),
        entry.answers(calls.PROBE, reach.blocked),
        entry.answers(calls.PROBE_ADDRESS, neighbours.holder),
    )
