---
# Remove the nodes in slipway_remove. A Node object goes last, so an interrupted run still finds what is left.
- name: Remove nodes
  ansible.builtin.import_playbook: _operation.yml
  vars:
    roster_operation: remove_node
