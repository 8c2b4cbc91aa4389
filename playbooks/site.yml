---
- name: Make the cluster match the inventory
  ansible.builtin.import_playbook: _operation.yml
  vars:
    roster_operation: site
