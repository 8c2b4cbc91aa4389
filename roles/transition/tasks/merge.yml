---
- name: Give this master every master's encryption keys
  vars:
    plan_part: merging
  block:
    - name: Wait until the other masters are healthy
      slipway.kubernetes.gate:

    - name: Fetch the keys
      slipway.kubernetes.authorities:
      delegate_to: "{{ item }}"
      loop: "{{ query('slipway.kubernetes.hosts', 'merging_keys') }}"
      register: transition_authorities
      no_log: true

    - name: Restart the API server with all of them
      slipway.kubernetes.reconfigure:
        secrets_in: transition_authorities

    - name: Wait until this master is healthy
      slipway.kubernetes.gate:
        step: after
  always:
    - name: Forget the keys
      ansible.builtin.set_fact:
        transition_authorities: {}
