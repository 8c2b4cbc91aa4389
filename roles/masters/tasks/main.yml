---
- name: Join with the CA keys in memory
  block:
    - name: Fetch the CA keys from another master
      slipway.kubernetes.authorities:
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'keeper') }}"
      register: masters_authorities
      no_log: true

    - name: Issue certificates, and join as a master
      slipway.kubernetes.join:
        secrets_in: masters_authorities
  always:
    - name: Forget the CA keys
      ansible.builtin.set_fact:
        masters_authorities: {}

- name: Run the embedded registry, if it is on
  slipway.kubernetes.prepare:
    concerns: [registry]
