#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: kubeadm_config
short_description: Make kubeadm's configuration for a host
description:
  - Builds the Init, Cluster, Join, Kubelet and KubeProxy documents (v1beta4), and applies patches to them.
  - Without O(dest) it contacts no host. What it returns has a placeholder for the token.
  - Used alone, it leaves out what needs other files on the host, which the playbooks add. That is encryption at rest,
    Pod Security defaults, OIDC, the directory of static pod patches and, without O(audit_policy_file), the audit log.
    Give such flags in O(api_server_args), and their volumes in O(kubeadm_patches).
  - Used alone, it gives the components the flags of the profile C(baseline), as C(site.yml) does.
  - Used alone, it also tells kubeadm the whole lifetimes of certificates, so that kubeadm may issue them.
  - After the role C(plan), with no options, it returns what C(site.yml) gives the host. With only O(role), as in the
    roles, it hands that to the task that runs kubeadm instead, and skips a host that does not join in that role.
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
