---
- name: "{{ turn_step.title }}"
  slipway.kubernetes.step:
  register: turn_result

- name: Reboot, and wait until the host answers
  ansible.builtin.reboot:
    msg: Reboot by Slipway's maintain.yml
    reboot_timeout: "{{ turn_result.timeout | default(0) }}"
  when: turn_result.is_due | default(false)
