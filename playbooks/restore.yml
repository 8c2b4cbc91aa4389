---
# Put the cluster back to slipway_backup_file, on the masters that the inventory now lists.
- name: Restore a backup
  ansible.builtin.import_playbook: _operation.yml
  vars:
    roster_operation: restore
