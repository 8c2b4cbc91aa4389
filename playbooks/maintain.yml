---
# Patch and reboot the hosts in turn, with no outage.
- name: Maintain the hosts
  ansible.builtin.import_playbook: _operation.yml
  vars:
    roster_operation: maintain
