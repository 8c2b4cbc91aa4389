"""The controller's code. Every plugin imports this file first, so it must run on any Python and any Ansible."""

import sys

# Ansible itself only warns of meta/runtime.yml, and an old Python would fail later with a traceback.
_ansible = sys.modules.get("ansible.release")
if _ansible and tuple(map(int, _ansible.__version__.split(".")[:2])) < (2, 16):
    raise sys.modules["ansible.errors"].AnsibleError(
        "Slipway needs ansible-core 2.16 or later on Python 3.10 or later, and this controller has ansible-core"
        f" {_ansible.__version__} on Python {sys.version_info[0]}.{sys.version_info[1]}."
    )
