---
# Report on the cluster, and fail if it is not healthy. Nothing changes.
- name: Report on the cluster
  ansible.builtin.import_playbook: _operation.yml
  vars:
    roster_operation: status
