---
# Name the causes of a cluster's or a blank host's faults, and fail if there is one. Nothing changes.
- name: Find the causes of the cluster's faults
  ansible.builtin.import_playbook: _operation.yml
  vars:
    roster_operation: doctor
