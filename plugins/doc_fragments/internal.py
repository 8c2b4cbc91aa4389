# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)


class ModuleDocFragment:
    DOCUMENTATION = r"""
author: The Slipway contributors (!UNKNOWN)
options: {}
notes:
  - A step of this collection's roles. It follows the run's plan and the C(slipway_) settings, and is not for use alone.
  - Where it can change something, it returns C(actions) with what was done, or with C(--check) what would be.
  - Where it has something to tell, it returns C(summary) with lines for a person to read.
"""
