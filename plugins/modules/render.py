#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: render
short_description: Internal. Write the cluster's definition to a new folder
description:
  - The folder is C(slipway_render_dir). It is private, holds no secret, and appears only when it is whole.
extends_documentation_fragment: slipway.kubernetes.internal
"""
