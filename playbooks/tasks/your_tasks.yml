---
- name: "{{ turn_step.title }}"
  slipway.kubernetes.step:
  register: turn_result

- name: Include your tasks
  ansible.builtin.include_tasks:
    file: "{{ turn_step.target }}"
    apply:
      vars:
        ansible_pipelining: "{{ slipway_pipelining | default('') in ['', none] or slipway_pipelining }}"
  when: turn_result is not skipped
