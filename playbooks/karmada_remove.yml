---
# Remove the instance slipway_karmada_name. Its etcd's volumes stay unless told otherwise.
- name: Remove Karmada
  ansible.builtin.import_playbook: _operation.yml
  vars:
    roster_operation: karmada_remove
