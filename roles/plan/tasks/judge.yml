---
- name: Check that the hosts reach each other
  slipway.kubernetes.probe:
  tags: [slipway_if_probe]

- name: Show the plan
  slipway.kubernetes.verdict:
    show: true
  run_once: true
