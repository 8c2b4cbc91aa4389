---
# Take the cluster off its hosts.
- name: Read the inventory
  hosts: "{{ query('slipway.kubernetes.play', 'reading') }}"
  gather_facts: false
  any_errors_fatal: true
  max_fail_percentage: 0
  strategy: linear
  tasks:
    - name: Read
      ansible.builtin.import_role: {name: slipway.kubernetes.roster, rolespec_validate: false}
      vars: {roster_operation: reset}

- name: Plan
  hosts: "{{ query('slipway.kubernetes.hosts', 'cluster') or '!all' }}"
  <<: &every_play
    gather_facts: false
    become: true
    any_errors_fatal: true
    max_fail_percentage: 0
    strategy: "{{ slipway_strategy | default('linear', true) }}"
    vars:
      ansible_pipelining: "{{ slipway_pipelining | default('') in ['', none] or slipway_pipelining }}"
  roles:
    - role: slipway.kubernetes.plan_removal
      plan_removal_operation: reset

- name: Drain the nodes that leave a running cluster
  hosts: "{{ query('slipway.kubernetes.hosts', 'draining') or '!all' }}"
  <<: *every_play
  tasks:
    - name: Cordon the nodes, and evict their pods
      slipway.kubernetes.departure:
        step: drain
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
      run_once: true # noqa: run-once[task]

    - name: Ask the cluster whether they are drained, and out of etcd
      slipway.kubernetes.departure:
        step: ask
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
      run_once: true # noqa: run-once[task]

- name: Clean the hosts
  hosts: "{{ query('slipway.kubernetes.hosts', 'leaving') or '!all' }}"
  <<: *every_play
  tasks:
    - name: Remove what Slipway installed
      slipway.kubernetes.teardown:

- name: Finish
  hosts: "{{ query('slipway.kubernetes.hosts', 'closer') or '!all' }}"
  <<: *every_play
  tasks:
    - name: Unlock the cluster
      slipway.kubernetes.lock:
        state: absent

    - name: Name the unreachable hosts
      ansible.builtin.fail:
        msg: "{{ plan_removal_result.farewell | join('; ') }}. Run this again when they are back."
      when: plan_removal_result.farewell | length > 0
