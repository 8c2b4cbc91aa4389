---
- name: Build the cluster
  ansible.builtin.import_playbook: slipway.kubernetes.site
