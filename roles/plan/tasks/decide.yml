---
- name: Lock the cluster, if this run may change it
  slipway.kubernetes.step:
    name: lock
  delegate_to: "{{ lookup('slipway.kubernetes.turns', 'first to lock') or inventory_hostname }}"
  run_once: true

- name: Read each host's state
  slipway.kubernetes.step:
    name: observe

- name: Make the key under which tasks hand secrets to each other
  ansible.builtin.set_fact:
    plan_seal: "{{ (2**256) | random | string }}"
  run_once: true
  no_log: true

- name: Decide
  ansible.builtin.include_tasks: "{{ turn_step.tasks }}"
  loop: "{{ lookup('slipway.kubernetes.turns', 'deciding') }}"
  loop_control: {loop_var: turn_step, label: "{{ turn_step.title }}"}
  run_once: true
