#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: backends
short_description: Internal. Tell a host's balancer and its firewall which masters there are
description:
  - For removals, and for hosts outside C(--limit). One that is unreachable, or is not a node yet, is left alone.
options:
  only_firewall:
    description: Leave the balancer, for the new masters do not serve yet.
    type: bool
    default: false
extends_documentation_fragment: slipway.kubernetes.internal
"""

from ..module_utils.host import disk, systemd, units
from ..module_utils.host.ledger import Host, read_ledger
from ..module_utils.shared import calls
from ..module_utils.steps import entry


def follow(request: calls.Backends) -> dict[str, str]:
    owned, before = read_ledger()["files"], {}
    host = None if request["check"] else Host()
    for service in map(units.for_this_host, request["services"]):
        file = service["files"][0]
        if file["path"] in owned and (disk.differs(file) or systemd.owed(service["unit"])):
            before[file["path"]] = disk.read(file["path"]) or ""
            if host:
                units.converge(host, service, request["timeout"])
    return before


if __name__ == "__main__":
    entry.serve(entry.answers_once(calls.BACKENDS, follow))
