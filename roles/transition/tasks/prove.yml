---
- name: Read what each host runs with
  slipway.kubernetes.transition:
    step: show

- name: Check that the next turn cuts nothing off
  slipway.kubernetes.transition:
    step: prove
  delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
  run_once: true
