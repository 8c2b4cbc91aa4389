# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
name: kubespray_groups
short_description: Internal. The groups that the hosts of a kubespray inventory lack
description:
  - kubespray makes C(k8s_cluster) as it starts, and takes old spellings of its groups. Their variables reach a host
    only once it is in them.
author: The Slipway contributors (!UNKNOWN)
"""

RETURN = r"""
_raw:
  description: Pairs of a host and the groups that it lacks.
  type: list
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils.model import kubespray
from ..plugin_utils.tasks.plain import plain


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: dict[str, Any] | None = None, **kwargs: Any) -> list[list[Any]]:
        return [list(pair) for pair in kubespray.missing_memberships(plain((variables or {})["groups"])).items()]
