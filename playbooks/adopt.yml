---
# Derive the settings of a running kubeadm or kubespray cluster. With slipway_confirm, take it over.
- name: Adopt a running cluster
  ansible.builtin.import_playbook: _operation.yml
  vars:
    roster_operation: adopt
