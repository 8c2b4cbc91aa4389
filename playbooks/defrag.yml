---
# Compact etcd, defragment one member at a time with the leader last, and clear the alarm NOSPACE.
- name: Read the inventory
  hosts: "{{ query('slipway.kubernetes.play', 'reading') }}"
  gather_facts: false
  any_errors_fatal: true
  max_fail_percentage: 0
  strategy: linear
  tasks:
    - name: Read
      ansible.builtin.import_role: {name: slipway.kubernetes.roster, rolespec_validate: false}
      vars: {roster_operation: defrag}

- name: Plan
  hosts: "{{ query('slipway.kubernetes.hosts', 'masters', 'etcd_hosts') or '!all' }}"
  <<: &every_play
    gather_facts: false
    become: true
    any_errors_fatal: true
    max_fail_percentage: 0
    strategy: "{{ slipway_strategy | default('linear', true) }}"
    vars:
      ansible_pipelining: "{{ slipway_pipelining | default('') in ['', none] or slipway_pipelining }}"
  roles: [slipway.kubernetes.plan]

- name: Defragment the members, one at a time
  hosts: "{{ query('slipway.kubernetes.hosts', 'defragmenting') or '!all' }}"
  <<: *every_play
  serial: 1
  tasks:
    - name: Wait until the other masters are healthy
      slipway.kubernetes.gate:
        stops_etcd: true

    - name: Compact, before the first
      slipway.kubernetes.etcd:
        step: compact

    - name: Defragment
      slipway.kubernetes.etcd:
        step: defragment

    - name: Wait until this master is healthy
      slipway.kubernetes.gate:
        step: after
        stops_etcd: true

- name: Finish
  hosts: "{{ query('slipway.kubernetes.hosts', 'closer') or '!all' }}"
  <<: *every_play
  tasks:
    - name: Clear the alarm NOSPACE, if it is raised
      slipway.kubernetes.etcd:
        step: disarm

    - name: Unlock the cluster
      slipway.kubernetes.lock:
        state: absent
