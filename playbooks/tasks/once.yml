---
- name: "{{ turn_step.title }}"
  slipway.kubernetes.step:
  delegate_to: "{{ turn_step.host or inventory_hostname }}"
  run_once: true
  register: turn_result
