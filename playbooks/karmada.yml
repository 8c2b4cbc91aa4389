---
# Install Karmada on the inventory's cluster, or on that of slipway_karmada_host_kubeconfig.
- name: Install Karmada
  ansible.builtin.import_playbook: _operation.yml
  vars:
    roster_operation: karmada
