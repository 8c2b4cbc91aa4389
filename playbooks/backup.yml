---
# Write one verified file with etcd's snapshot and the cluster's keys to the controller.
- name: Read the inventory
  hosts: "{{ query('slipway.kubernetes.play', 'reading') }}"
  gather_facts: false
  any_errors_fatal: true
  max_fail_percentage: 0
  strategy: linear
  tasks:
    - name: Read
      ansible.builtin.import_role: {name: slipway.kubernetes.roster, rolespec_validate: false}
      vars: {roster_operation: backup}

- name: Back up
  hosts: "{{ query('slipway.kubernetes.hosts', 'masters') or '!all' }}"
  <<: &every_play
    gather_facts: false
    become: true
    any_errors_fatal: true
    max_fail_percentage: 0
    strategy: "{{ slipway_strategy | default('linear', true) }}"
    vars:
      ansible_pipelining: "{{ slipway_pipelining | default('') in ['', none] or slipway_pipelining }}"
  pre_tasks:
    - name: Observe
      ansible.builtin.import_role:
        name: slipway.kubernetes.plan
        tasks_from: observe
  roles: [slipway.kubernetes.backup]
