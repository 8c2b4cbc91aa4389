# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
notes:
  - A step of this collection's roles. It follows the run's plan and the C(slipway_) settings, and is not for use alone.
  - Where it can change something, it returns C(actions) with what was done, or with C(--check) what would be.
"""
