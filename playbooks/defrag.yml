---
# Compact etcd, defragment one member at a time with the leader last, and clear the alarm NOSPACE.
- name: Defragment etcd
  ansible.builtin.import_playbook: _operation.yml
  vars:
    roster_operation: defrag
