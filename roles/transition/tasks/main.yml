---
- name: Begin the change
  vars:
    plan_part: balancer
  block:
    - name: Record the settings, and run the balancer
      slipway.kubernetes.prepare:
        concerns: [settings, system, runtime, images, balancer, ipvs]

    - name: Give the API servers both endpoints' names
      ansible.builtin.import_tasks: write.yml

    - name: Wait until this node reaches the new endpoint
      slipway.kubernetes.transition:
        step: reach
