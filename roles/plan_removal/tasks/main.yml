---
- name: Observe
  ansible.builtin.import_role:
    name: slipway.kubernetes.plan
    tasks_from: observe

- name: Make the plan, and check for problems
  slipway.kubernetes.removal_plan:
    operation: "{{ plan_removal_operation }}"
  run_once: true
  register: plan_removal_result

- name: Show the plan
  ansible.builtin.debug:
    msg: "{{ plan_removal_result.summary }}"
  run_once: true
