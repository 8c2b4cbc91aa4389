---
- name: Find the cluster's hosts and their settings
  slipway.kubernetes.step:
    name: roster
    operation: "{{ roster_operation }}"
  run_once: true
  register: roster_found

- name: Complete the inventory
  ansible.builtin.include_tasks: complete.yml
  when: roster_found.is_incomplete | default(false)
  run_once: true
