---
# Take the cluster off its hosts.
- name: Reset the hosts
  ansible.builtin.import_playbook: _operation.yml
  vars:
    roster_operation: reset
