---
- name: Found with the CA keys in memory
  block:
    - name: Fetch any CA keys that an interrupted run left
      slipway.kubernetes.authorities:
      register: ca_material
      no_log: true

    - name: Issue certificates, and found the cluster
      slipway.kubernetes.join:
  always:
    - name: Forget the CA keys
      ansible.builtin.set_fact:
        ca_material: {}
