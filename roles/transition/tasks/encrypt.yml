---
- name: Have the key write, or only read
  vars:
    plan_part: encryption
  block:
    - name: Wait until the other masters are healthy
      slipway.kubernetes.gate:

    - name: Restart the API server with it
      ansible.builtin.import_tasks: write.yml

    - name: Wait until this master is healthy
      slipway.kubernetes.gate:
        step: after

    - name: Rewrite the Secrets, after the last master
      slipway.kubernetes.transition:
        step: rewrite
