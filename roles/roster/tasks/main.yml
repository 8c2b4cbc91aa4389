---
- name: Complete kubespray's groups
  tags: [slipway_if_grouping]
  ansible.builtin.import_tasks: groups.yml

- name: Find the cluster's hosts and their settings
  slipway.kubernetes.roster:
    operation: "{{ roster_operation }}"
  run_once: true
  register: roster_found

- name: Expand ranges of hosts
  tags: [slipway_if_grouping]
  ansible.builtin.include_tasks: ranges.yml
  when: roster_found.ranged is defined
  run_once: true
