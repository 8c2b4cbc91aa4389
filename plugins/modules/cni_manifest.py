#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cni_manifest
short_description: Make the manifest of a pod network
description:
  - Returns the objects to apply to the cluster and, for V(routed), the files of the service that each node runs.
  - Without O(dest) it contacts no host.
author: The Slipway contributors (!UNKNOWN)
extends_documentation_fragment: slipway.kubernetes.options.cni_manifest
"""

EXAMPLES = r"""
- name: Write the manifest of the routed network
  slipway.kubernetes.cni_manifest:
    cni: routed
    pod_cidr: 10.200.0.0/16
    node_name: m1
    dest: /root/cni.yaml
"""

RETURN = r"""
actions:
  description: What was done, or with C(--check) what would be.
  returned: always
  type: list
  elements: str
objects:
  description: The Kubernetes objects. There are none for V(none).
  returned: success
  type: list
  elements: dict
content:
  description: The same as YAML.
  returned: success
  type: str
files:
  description: The C(path), C(content) and C(mode) of each file of C(slipway-routed.service).
  returned: for V(routed) with O(node_name)
  type: list
  elements: dict
"""
