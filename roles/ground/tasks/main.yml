---
- name: Read what each host runs with
  slipway.kubernetes.ground:
    step: show

- name: Check that the next turn cuts nothing off
  slipway.kubernetes.ground:
    step: prove
    name: "{{ ground_name }}"
  delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
  run_once: true
