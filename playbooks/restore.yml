---
# Put the cluster back to slipway_backup_file, on the masters that the inventory now lists.
- name: Read the inventory
  hosts: "{{ query('slipway.kubernetes.play', 'reading') }}"
  gather_facts: false
  any_errors_fatal: true
  max_fail_percentage: 0
  strategy: linear
  tasks:
    - name: Read
      ansible.builtin.import_role: {name: slipway.kubernetes.roster, rolespec_validate: false}
      vars: {roster_operation: restore}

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
  tasks:
    - name: Observe
      ansible.builtin.import_role: {name: slipway.kubernetes.plan, tasks_from: observe}

    - name: Find the backup
      slipway.kubernetes.restore:
        step: find
      run_once: true # noqa: run-once[task]

    - name: Make a key that seals the backup's keys during this run
      slipway.kubernetes.restore:
        step: seal
      run_once: true # noqa: run-once[task]
      register: restore_seal
      no_log: true

    - name: Verify the backup
      slipway.kubernetes.restore:
        step: prove
        secrets_in: restore_seal
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'backup_source') }}"
      run_once: true # noqa: run-once[task]
      register: proven

    - name: Show the backup
      ansible.builtin.debug:
        msg: "{{ proven.summary }}"
      run_once: true # noqa: run-once[task]

    - name: Decide
      ansible.builtin.import_role: {name: slipway.kubernetes.plan, tasks_from: decide}

- name: Prepare the masters and the hosts of etcd
  hosts: "{{ query('slipway.kubernetes.hosts', 'masters', 'etcd_hosts') or '!all' }}"
  <<: *every_play
  roles: [slipway.kubernetes.prepare]

- name: Point the load balancers at them
  hosts: "{{ query('slipway.kubernetes.hosts', 'load_balancers') or '!all' }}"
  <<: *every_play
  serial: 1
  roles: [slipway.kubernetes.load_balancer]

- name: Restore the masters
  hosts: "{{ query('slipway.kubernetes.hosts', 'masters', 'etcd_hosts') or '!all' }}"
  <<: *every_play
  roles: [slipway.kubernetes.restore]

- name: Reconnect the workers
  hosts: "{{ query('slipway.kubernetes.hosts', 'workers') or '!all' }}"
  <<: *every_play
  roles: [slipway.kubernetes.reconfigure]
  tasks:
    - name: Record the version
      slipway.kubernetes.upgrade:
        step: record

- name: Store what the backup may lack
  hosts: "{{ query('slipway.kubernetes.hosts', 'storer') or '!all' }}"
  <<: *every_play
  roles: [slipway.kubernetes.store]

- name: Finish
  hosts: "{{ query('slipway.kubernetes.hosts', 'finishing') or '!all' }}"
  <<: *every_play
  pre_tasks:
    - name: Wait for every kubelet to renew its lease
      slipway.kubernetes.restore:
        step: hear
      run_once: true # noqa: run-once[task]
  roles: [slipway.kubernetes.ready]
