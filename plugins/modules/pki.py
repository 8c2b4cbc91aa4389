#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: pki
short_description: Make a master's certificates and kubeconfigs
description:
  - This module makes the three CAs, the service account signing key, and every certificate and kubeconfig that
    kubeadm would make on a master.
  - Valid files are kept. A certificate is issued again when it is damaged, when its names, key type or lifetime
    differ from the options, or in the last fifth of its life. A CA is never replaced.
  - With C(version), the certificate C(apiserver-kubelet-client) gets the rights that kubeadm of that version gives it.
    Without C(version), that certificate is in the group C(kubeadm:cluster-admins), which works with every version.
  - Keys are made on the controller, and are never returned or shown. To share the CAs between masters, copy the CAs'
    certificates and keys, C(sa.key) and C(sa.pub) to the next master before you run the module there.
  - The roles C(master0) and C(masters) call the module with no options. The module then takes its options from
    Slipway's plan, contacts no host, and hands its files to the task that runs kubeadm.
author: The Slipway contributors (!UNKNOWN)
extends_documentation_fragment: slipway.kubernetes.options.pki
"""

EXAMPLES = r"""
- name: Make the certificates of a first master
  slipway.kubernetes.pki:
    node_name: m1
    node_ip: 192.0.2.11
    cert_sans: [api.example.com]
    key_algorithm: ECDSA-P256
  register: pki
"""

RETURN = r"""
actions:
  description: What was done, or with C(--check) what would be.
  returned: always
  type: list
  elements: str
ca_cert:
  description: The cluster CA's certificate.
  returned: success
  type: str
ca_cert_hash:
  description: The hash that C(kubeadm join) pins.
  returned: success
  type: str
"""
