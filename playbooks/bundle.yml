---
# Build an offline bundle from the inventory's settings, or verify one against them. No host is contacted.
- name: Build or verify a bundle
  ansible.builtin.import_playbook: _operation.yml
  vars:
    roster_operation: bundle
