---
- name: Found with the CA keys in memory
  block:
    - name: Fetch any CA keys that an interrupted run left
      slipway.kubernetes.authorities:
      register: master0_authorities
      no_log: true

    - name: Issue certificates, and found the cluster
      slipway.kubernetes.join:
        secrets_in: master0_authorities
  always:
    - name: Forget the CA keys
      ansible.builtin.set_fact:
        master0_authorities: {}

- name: Run the embedded registry, if it is on
  slipway.kubernetes.prepare:
    concerns: [registry]
