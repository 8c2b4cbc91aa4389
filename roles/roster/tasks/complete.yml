---
- name: Put each host in the groups that kubespray makes as it starts
  ansible.builtin.add_host:
    name: "{{ item[0] }}"
    groups: "{{ item[1] }}"
  loop: "{{ roster_found.memberships }}"
  changed_when: false
  no_log: true

- name: Add each host of a range
  slipway.kubernetes.range_host:
    name: "{{ item[0] }}"
    range: "{{ item[1] }}"
  loop: "{{ roster_found.ranged }}"
  run_once: true
  changed_when: false
  no_log: true

- name: Read the inventory again
  ansible.builtin.include_tasks: main.yml
  run_once: true
