---
- name: "{{ turn_step.title }}"
  slipway.kubernetes.step:
