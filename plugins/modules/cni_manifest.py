#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: cni_manifest
short_description: Make the manifest of a pod network
description:
  - This module returns the Kubernetes objects of a pod network (CNI plugin), for you to apply. For V(routed), it also
    returns the files of the service that each node runs.
  - For V(calico) and V(flannel), the module edits upstream's pinned manifest. For V(cilium), it renders upstream's
    pinned chart with helm on the controller, for O(version) or else for the oldest supported Kubernetes version.
  - An option that the network cannot honour is an error. Without O(dest), the module contacts no host.
  - Called with no options after the role C(plan), the module takes the network from Slipway's plan. The module then
    hands the objects to the task that applies them, and returns only C(actions).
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

- name: Make Cilium's objects, in dual stack and in place of kube-proxy
  slipway.kubernetes.cni_manifest:
    cni: cilium
    pod_cidr: [10.200.0.0/16, "fd00:200::/56"]
    kube_proxy_mode: none
    endpoint: api.example.com:6443
  register: network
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
  description: The Kubernetes objects as YAML text.
  returned: success
  type: str
files:
  description: The C(path), C(content) and C(mode) of each file of C(slipway-routed.service).
  returned: for V(routed) with O(node_name)
  type: list
  elements: dict
"""
