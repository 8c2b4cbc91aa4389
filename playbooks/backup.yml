---
# Write one verified file with etcd's snapshot and the cluster's keys to the controller.
- name: Back the cluster up
  ansible.builtin.import_playbook: _operation.yml
  vars:
    roster_operation: backup
