---
- name: "{{ turn_step.title }}"
  slipway.kubernetes.step:
  register: turn_result

- name: Reboot, and wait until the host answers
  ansible.builtin.reboot:
    msg: Reboot by Slipway's maintain.yml
    reboot_timeout: "{{ turn_result.timeout | default(0) }}"
  vars:
    ansible_pipelining: "{{ slipway_pipelining | default('') in ['', none] or slipway_pipelining }}"
  when: turn_result.is_due | default(false)
