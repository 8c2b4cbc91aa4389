---
- name: "{{ turn_step.title }}"
  slipway.kubernetes.step:
  register: turn_result

- name: Include your tasks
  ansible.builtin.include_tasks: "{{ turn_step.target }}"
  when: turn_result is not skipped
