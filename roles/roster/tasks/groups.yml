---
- name: Put each host in the groups that kubespray makes as it starts
  ansible.builtin.add_host:
    name: "{{ item[0] }}"
    groups: "{{ item[1] }}"
  loop: "{{ query('slipway.kubernetes.kubespray_groups') }}"
  run_once: true
  changed_when: false
  no_log: true
