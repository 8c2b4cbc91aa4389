---
- name: End the change
  vars:
    plan_part: settling
  block:
    - name: Wait until the pod network has moved
      slipway.kubernetes.transition:
        step: network
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
      run_once: true

    - name: Take the former name, or the key, from the API servers
      ansible.builtin.import_tasks: write.yml

    - name: Stop the former balancer, and record the end
      slipway.kubernetes.prepare:
        concerns: [balancer, ipvs, settings]
