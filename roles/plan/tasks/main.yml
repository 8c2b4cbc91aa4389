---
- name: Read the hosts, and make the plan
  ansible.builtin.import_tasks: decide.yml

- name: Check the plan, and show it
  ansible.builtin.include_tasks: "{{ turn_step.tasks }}"
  loop: "{{ lookup('slipway.kubernetes.turns', 'judging') }}"
  loop_control: {loop_var: turn_step, label: "{{ turn_step.title }}"}
