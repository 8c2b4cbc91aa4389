---
- name: Write with the CA keys in memory
  block:
    - name: Fetch the CA keys, if they are needed
      slipway.kubernetes.authorities:
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'keeper') }}"
      register: transition_authorities
      no_log: true

    - name: Write the API server's files
      slipway.kubernetes.reconfigure:
        secrets_in: transition_authorities
  always:
    - name: Forget the CA keys
      ansible.builtin.set_fact:
        transition_authorities: {}
