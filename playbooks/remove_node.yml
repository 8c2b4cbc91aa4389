---
# Remove the nodes in slipway_remove. A Node object goes last, so an interrupted run still finds what is left.
- name: Read the inventory
  hosts: "{{ query('slipway.kubernetes.play', 'reading') }}"
  gather_facts: false
  any_errors_fatal: true
  max_fail_percentage: 0
  strategy: linear
  tasks:
    - name: Read
      ansible.builtin.import_role: {name: slipway.kubernetes.roster, rolespec_validate: false}
      vars: {roster_operation: remove_node}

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
      plan_removal_operation: remove_node

- name: Drain
  hosts: "{{ query('slipway.kubernetes.hosts', 'leader') or '!all' }}"
  <<: *every_play
  tasks:
    - name: Cordon the nodes, and evict their pods
      slipway.kubernetes.departure:
        step: drain

    - name: Wait until the masters that stay can carry the cluster
      slipway.kubernetes.gate:
        step: removal

- name: Take the masters that leave out of the load balancers
  hosts: "{{ query('slipway.kubernetes.hosts', 'staying') or '!all' }}"
  <<: *every_play
  tasks:
    - name: Update the balancer and the firewall
      slipway.kubernetes.backends:

- name: Stop the API servers that leave
  hosts: "{{ query('slipway.kubernetes.hosts', 'leaving_masters') or '!all' }}"
  <<: *every_play
  tasks:
    - name: Ask the cluster whether they are drained
      slipway.kubernetes.departure:
        step: ask
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
      run_once: true # noqa: run-once[task]

    - name: Stop the control plane, but for etcd
      slipway.kubernetes.teardown:
        only_api: true

- name: Shrink etcd
  hosts: "{{ query('slipway.kubernetes.hosts', 'leader') or '!all' }}"
  <<: *every_play
  tasks:
    - name: Remove the members, one at a time
      slipway.kubernetes.departure:
        step: leave

    - name: Wait until the masters that stay are healthy
      slipway.kubernetes.gate:
        step: removal

- name: Reset the reachable hosts
  hosts: "{{ query('slipway.kubernetes.hosts', 'leaving') or '!all' }}"
  <<: *every_play
  tasks:
    - name: Ask the cluster whether they are drained, and out of etcd
      slipway.kubernetes.departure:
        step: ask
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
      run_once: true # noqa: run-once[task]

    - name: Remove what Slipway installed
      slipway.kubernetes.teardown:

- name: Finish
  hosts: "{{ query('slipway.kubernetes.hosts', 'leader') or '!all' }}"
  <<: *every_play
  tasks:
    - name: Delete the Node objects
      slipway.kubernetes.departure:
        step: delete

    - name: Unlock the cluster
      slipway.kubernetes.lock:
        state: absent

    - name: Show the summary
      ansible.builtin.debug:
        msg: "{{ ['This was a check. Nothing was changed.'] if ansible_check_mode else plan_removal_result.farewell }}"
