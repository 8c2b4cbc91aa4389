---
# Roll the cluster to slipway_version: images, control planes, what the cluster stores, then node by node.
- name: Upgrade the cluster
  ansible.builtin.import_playbook: _operation.yml
  vars:
    roster_operation: upgrade
