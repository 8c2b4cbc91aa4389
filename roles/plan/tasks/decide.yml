---
- name: Make the plan
  slipway.kubernetes.plan:
  run_once: true

- name: Judge
  ansible.builtin.import_tasks: judge.yml
