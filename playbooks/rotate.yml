---
# Replace CAs and keys in three stages: both are trusted, the new sign, the old are dropped.
- name: Rotate keys
  ansible.builtin.import_playbook: _operation.yml
  vars:
    roster_operation: rotate
