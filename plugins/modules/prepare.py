#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: prepare
short_description: Internal. Bring a host's system, binaries, images and services to what the plan wants
description:
  - Takes the concerns in turn, in one call, and stops at the first that fails.
  - V(system) is kernel modules, sysctls, swap, and openings in firewalld or ufw.
  - V(programs) is the binaries. They come from the controller or from another host, and
    their SHA-256 is checked on arrival.
  - V(images) are imported from the bundle or pulled, and pinned against garbage collection. Those that run as systemd
    services are unpacked, and the embedded registry is filled.
  - V(settings) records a network or an endpoint that was first named after the host was adopted.
  - The rest are services. Each is restarted or reloaded only if its files changed. If it then fails, its old files are
    put back.
options:
  concerns:
    description: Which, in order. Online, the names of images are known only in a task after V(programs).
    type: list
    elements: str
    required: true
    choices: [system, programs, runtime, images, balancer, ipvs, network, kubelet, backup_timer, renew_timer, registry,
              settings]
extends_documentation_fragment: slipway.kubernetes.internal
"""

from ..module_utils.network import sharing
from ..module_utils.shared import calls
from ..module_utils.steps import entry, preparing

if __name__ == "__main__":
    entry.serve(
        entry.changes(calls.PREPARE, preparing.take_steps),
        entry.answers_once(calls.SHARE, sharing.share),
        entry.answers(calls.KEEP_SHARING, sharing.keep_sharing),
    )
