---
# Make the cluster match the inventory. A play for which the plan has no hosts is left out.
# The roles take no arguments, and are imported without the task that would check those.
- name: Read the inventory
  hosts: "{{ query('slipway.kubernetes.play', 'reading') }}"
  gather_facts: false
  any_errors_fatal: true
  max_fail_percentage: 0
  strategy: linear
  tasks:
    - name: Read
      ansible.builtin.import_role: {name: slipway.kubernetes.roster, rolespec_validate: false}
      vars: {roster_operation: site}

- name: Read the hosts
  hosts: "{{ query('slipway.kubernetes.play', 'cluster') }}"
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

    - name: Make the plan
      slipway.kubernetes.plan:
      run_once: true # noqa: run-once[task]

- name: Plan
  hosts: "{{ query('slipway.kubernetes.play', 'probing') }}"
  <<: *every_play
  tasks:
    - name: Judge
      ansible.builtin.import_role: {name: slipway.kubernetes.plan, tasks_from: judge}

- name: Set up the load balancers, one at a time
  hosts: "{{ query('slipway.kubernetes.play', 'load_balancers') }}"
  <<: *every_play
  serial: 1
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.load_balancer, rolespec_validate: false}

- name: Prepare the hosts
  hosts: "{{ query('slipway.kubernetes.play', 'preparing') }}"
  <<: *every_play
  tasks:
    - name: Prepare
      ansible.builtin.import_role: {name: slipway.kubernetes.prepare, rolespec_validate: false}

- name: Admit new masters and hosts of etcd
  hosts: "{{ query('slipway.kubernetes.play', 'admitting') }}"
  <<: *every_play
  tasks:
    - name: Update the firewalls of the others
      slipway.kubernetes.backends:
        only_firewall: true
      delegate_to: "{{ item }}"
      loop: "{{ query('slipway.kubernetes.hosts', 'firewalls_behind') }}"

- name: Open the way to a new endpoint, or to other encryption
  hosts: "{{ query('slipway.kubernetes.play', 'balancing') }}"
  <<: *every_play
  tasks:
    - name: Begin the change
      ansible.builtin.include_role: {name: slipway.kubernetes.transition, rolespec_validate: false}

- name: Run etcd apart from the masters, one host at a time
  hosts: "{{ query('slipway.kubernetes.play', 'etcd_hosts') }}"
  <<: *every_play
  serial: 1
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.etcd, rolespec_validate: false}

- name: Initialise the cluster on the first master
  hosts: "{{ query('slipway.kubernetes.play', 'founder') }}"
  <<: *every_play
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.master0, rolespec_validate: false}

- name: Join a new cluster's first workers, which get Ready while the masters join
  hosts: "{{ query('slipway.kubernetes.play', 'early_workers') }}"
  <<: *every_play
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.nodes, rolespec_validate: false}

- name: Replace certificates that have expired
  hosts: "{{ query('slipway.kubernetes.play', 'expired_masters') }}"
  <<: *every_play
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.certificates, rolespec_validate: false}

- name: Merge encryption keys that differ, one master at a time
  hosts: "{{ query('slipway.kubernetes.play', 'merging_keys') }}"
  <<: *every_play
  serial: 1
  tasks:
    - name: Merge
      ansible.builtin.include_role: {name: slipway.kubernetes.transition, tasks_from: merge}

- name: Repair unhealthy masters
  hosts: "{{ query('slipway.kubernetes.play', 'ailing_masters') }}"
  <<: *every_play
  serial: 1
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.reconfigure, rolespec_validate: false}

- name: Give the workers' kubelets their first serving certificates, in batches
  hosts: "{{ query('slipway.kubernetes.play', 'early_kubelets') }}"
  <<: *every_play
  serial: "{{ query('slipway.kubernetes.hosts', 'batch') or 1 }}"
  tasks:
    - name: Reconfigure
      ansible.builtin.import_role: {name: slipway.kubernetes.reconfigure, rolespec_validate: false}

- name: Reconfigure masters ahead of the rest, one at a time
  hosts: "{{ query('slipway.kubernetes.play', 'early_masters') }}"
  <<: *every_play
  serial: 1
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.reconfigure, rolespec_validate: false}

- name: Check that every master reads the key
  hosts: "{{ query('slipway.kubernetes.play', 'proving_key_is_read') }}"
  <<: *every_play
  tasks:
    - name: Prove
      ansible.builtin.import_role: {name: slipway.kubernetes.ground, rolespec_validate: false}
      vars: {ground_name: key_is_read}

- name: Turn encryption on or off, one master at a time
  hosts: "{{ query('slipway.kubernetes.play', 'encrypting') }}"
  <<: *every_play
  serial: 1
  tasks:
    - name: Change the key
      ansible.builtin.include_role: {name: slipway.kubernetes.transition, tasks_from: encrypt}

- name: Check that nothing needs the key
  hosts: "{{ query('slipway.kubernetes.play', 'proving_key_is_unused') }}"
  <<: *every_play
  tasks:
    - name: Prove
      ansible.builtin.import_role: {name: slipway.kubernetes.ground, rolespec_validate: false}
      vars: {ground_name: key_is_unused}

- name: Store the configuration that masters join with
  hosts: "{{ query('slipway.kubernetes.play', 'early_storer') }}"
  <<: *every_play
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.store, rolespec_validate: false}

- name: Join masters, one at a time
  hosts: "{{ query('slipway.kubernetes.play', 'joining_masters') }}"
  <<: *every_play
  serial: 1
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.masters, rolespec_validate: false}

- name: Reconfigure masters, one at a time
  hosts: "{{ query('slipway.kubernetes.play', 'changing_masters') }}"
  <<: *every_play
  serial: 1
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.reconfigure, rolespec_validate: false}

- name: Store the configuration
  hosts: "{{ query('slipway.kubernetes.play', 'storer') }}"
  <<: *every_play
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.store, rolespec_validate: false}

- name: Join workers
  hosts: "{{ query('slipway.kubernetes.play', 'joining_workers') }}"
  <<: *every_play
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.nodes, rolespec_validate: false}

- name: Reconfigure workers, in batches
  hosts: "{{ query('slipway.kubernetes.play', 'changing_workers') }}"
  <<: *every_play
  serial: "{{ query('slipway.kubernetes.hosts', 'batch') or 1 }}"
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.reconfigure, rolespec_validate: false}

- name: Check that every node has left the former endpoint
  hosts: "{{ query('slipway.kubernetes.play', 'proving_endpoint_is_left') }}"
  <<: *every_play
  tasks:
    - name: Prove
      ansible.builtin.import_role: {name: slipway.kubernetes.ground, rolespec_validate: false}
      vars: {ground_name: endpoint_is_left}

- name: Take away the former endpoint, or the key
  hosts: "{{ query('slipway.kubernetes.play', 'settling') }}"
  <<: *every_play
  tasks:
    - name: End the change
      ansible.builtin.include_role: {name: slipway.kubernetes.transition, tasks_from: settle}

- name: Finish
  hosts: "{{ query('slipway.kubernetes.play', 'finishing') }}"
  <<: *every_play
  tasks:
    - name: Finish
      ansible.builtin.import_role: {name: slipway.kubernetes.ready, rolespec_validate: false}
