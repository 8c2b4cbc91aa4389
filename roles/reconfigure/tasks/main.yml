---
- name: Wait until the other masters are healthy
  tags: [slipway_if_gate]
  slipway.kubernetes.gate:

- name: Prepare
  ansible.builtin.import_role:
    name: slipway.kubernetes.prepare
    rolespec_validate: false

- name: Replace the etcd member, if its data is damaged
  tags: [slipway_if_member]
  slipway.kubernetes.etcd:
    step: replace

- name: Reconfigure with the CA keys in memory
  tags: [slipway_if_components]
  block:
    - name: Fetch the CA keys, if certificates are due
      slipway.kubernetes.authorities:
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'keeper') }}"
      register: reconfigure_authorities
      no_log: true

    - name: Reconfigure the components
      slipway.kubernetes.reconfigure:
        secrets_in: reconfigure_authorities
  always:
    - name: Forget the CA keys
      ansible.builtin.set_fact:
        reconfigure_authorities: {}

- name: Run the embedded registry
  tags: [slipway_if_registry]
  slipway.kubernetes.prepare:
    concerns: [registry]

- name: Wait until this master is healthy
  tags: [slipway_if_gate]
  slipway.kubernetes.gate:
    step: after
