#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: karmada_remove
short_description: Internal. Remove an instance of Karmada
description:
  - It deletes only what has the instance's labels, and keeps etcd's volumes unless C(slipway_karmada_delete_data)
    is set.
extends_documentation_fragment: slipway.kubernetes.internal
"""
