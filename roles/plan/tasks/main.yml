---
- name: Observe the hosts
  slipway.kubernetes.observe:

- name: Observe the masters outside the limit
  slipway.kubernetes.observe:
  delegate_to: "{{ item }}"
  loop: "{{ query('slipway.kubernetes.hosts', 'outside') }}"
  run_once: true

- name: Make the plan
  slipway.kubernetes.plan:
  run_once: true

- name: Check that the hosts reach each other
  slipway.kubernetes.probe:

- name: Check for problems
  slipway.kubernetes.verdict:
  run_once: true
  register: plan_verdict

- name: Show the plan
  ansible.builtin.debug:
    msg: "{{ plan_verdict.summary }}"
  run_once: true
