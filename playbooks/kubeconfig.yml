---
# Issue a short-lived kubeconfig for slipway_user and slipway_user_groups.
- name: Issue a kubeconfig
  ansible.builtin.import_playbook: _operation.yml
  vars:
    roster_operation: kubeconfig
