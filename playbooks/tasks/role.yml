---
- name: "{{ turn_step.title }}"
  ansible.builtin.include_role:
    name: "slipway.kubernetes.{{ turn_step.target }}"
    rolespec_validate: false
  when: lookup('slipway.kubernetes.turns', 'takes part', turn_step.position[0], inventory_hostname)
