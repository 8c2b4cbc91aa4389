#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: kubeadm_config
short_description: Make kubeadm's configuration for a host
description:
  - This module builds kubeadm's InitConfiguration, ClusterConfiguration, JoinConfiguration, KubeletConfiguration and
    KubeProxyConfiguration (v1beta4), and applies patches to them.
  - Without O(dest), the module contacts no host. The returned documents have a placeholder for the join token.
  - Unlike the C(site) playbook, the module on its own leaves out the features that need other files on the host.
    These are encryption at rest, Pod Security defaults, OIDC, static pod patches and, without O(audit_policy_file),
    the audit log. To add a feature, give its flags in O(api_server_args), and its volumes in O(kubeadm_patches).
  - On its own, the module applies the hardening profile C(baseline). It also passes O(ca_lifetime) and
    O(cert_lifetime) to kubeadm, so that kubeadm can issue the certificates.
  - Called with no options after the role C(plan), the module returns the documents that C(site) gives the host.
    Slipway's roles call the module with only O(role). The module then hands the documents to the task that runs
    kubeadm, and skips a host that does not join in that role.
author: The Slipway contributors (!UNKNOWN)
extends_documentation_fragment: slipway.kubernetes.options.kubeadm_config
"""

EXAMPLES = r"""
- name: Write the configuration of a worker
  slipway.kubernetes.kubeadm_config:
    version: 1.36.4
    role: node
    node_name: w1
    node_ip: 192.0.2.21
    endpoint: api.example.com:6443
    cluster_ca: "{{ pki.ca_cert }}"
    token: "{{ join_token }}"
    dest: /root/join.yaml
"""

RETURN = r"""
actions:
  description: What was done, or with C(--check) what would be.
  returned: always
  type: list
  elements: str
documents:
  description: All five documents, by kind.
  returned: success
  type: dict
content:
  description: The documents of this role as YAML.
  returned: success
  type: str
"""
