#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: kubeconfig
short_description: Internal. Write an admin kubeconfig on the controller
description:
  - Does nothing unless C(slipway_kubeconfig_file) is set. The file names one master's own address.
extends_documentation_fragment: slipway.kubernetes.internal
"""
