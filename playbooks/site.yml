---
# Make the cluster match the inventory. A play for which the plan has no hosts matches nobody.
# The roles that run on every host take no arguments, and are imported without the task that would check those.
- name: Read the inventory
  hosts: "{{ 'all' if ansible_limit is defined else 'localhost' }}"
  gather_facts: false
  any_errors_fatal: true
  strategy: linear
  roles: [slipway.kubernetes.roster]

- name: Plan
  hosts: "{{ query('slipway.kubernetes.hosts', 'cluster') or '!all' }}"
  <<: &every_play
    gather_facts: false
    become: true
    any_errors_fatal: true
    strategy: "{{ slipway_strategy | default('linear', true) }}"
    vars:
      ansible_pipelining: "{{ slipway_pipelining | default('') in ['', none] or slipway_pipelining }}"
  tasks:
    - name: Plan
      ansible.builtin.import_role: {name: slipway.kubernetes.plan, rolespec_validate: false}

- name: Set up the load balancers, one at a time
  hosts: "{{ query('slipway.kubernetes.hosts', 'load_balancers') or '!all' }}"
  <<: *every_play
  serial: 1
  roles: [slipway.kubernetes.load_balancer]

- name: Prepare the hosts
  hosts: "{{ query('slipway.kubernetes.hosts', 'preparing') or '!all' }}"
  <<: *every_play
  tasks:
    - name: Prepare
      ansible.builtin.import_role: {name: slipway.kubernetes.prepare, rolespec_validate: false}

- name: Open the way to a new endpoint, or to other encryption
  hosts: "{{ query('slipway.kubernetes.hosts', 'balancing') or '!all' }}"
  <<: *every_play
  tasks:
    - name: Begin the change
      ansible.builtin.include_role: {name: slipway.kubernetes.transition}

- name: Run etcd apart from the masters, one host at a time
  hosts: "{{ query('slipway.kubernetes.hosts', 'etcd_hosts') or '!all' }}"
  <<: *every_play
  serial: 1
  roles: [slipway.kubernetes.etcd]

- name: Initialise the cluster on the first master
  hosts: "{{ query('slipway.kubernetes.hosts', 'founder') or '!all' }}"
  <<: *every_play
  roles: [slipway.kubernetes.master0]

- name: Join a new cluster's first workers, which get Ready while the masters join
  hosts: "{{ query('slipway.kubernetes.hosts', 'early_workers') or '!all' }}"
  <<: *every_play
  roles: [slipway.kubernetes.nodes]

- name: Replace certificates that have expired
  hosts: "{{ query('slipway.kubernetes.hosts', 'expired_masters') or '!all' }}"
  <<: *every_play
  roles: [slipway.kubernetes.certificates]

- name: Repair unhealthy masters
  hosts: "{{ query('slipway.kubernetes.hosts', 'ailing_masters') or '!all' }}"
  <<: *every_play
  serial: 1
  roles: [slipway.kubernetes.reconfigure]

- name: Give the workers' kubelets their first serving certificates, in batches
  hosts: "{{ query('slipway.kubernetes.hosts', 'early_kubelets') or '!all' }}"
  <<: *every_play
  serial: "{{ query('slipway.kubernetes.hosts', 'batch') or 1 }}"
  tasks:
    - name: Reconfigure
      ansible.builtin.include_role: {name: slipway.kubernetes.reconfigure}

- name: Reconfigure masters ahead of the rest, one at a time
  hosts: "{{ query('slipway.kubernetes.hosts', 'early_masters') or '!all' }}"
  <<: *every_play
  serial: 1
  roles: [slipway.kubernetes.reconfigure]

- name: Turn encryption on or off, one master at a time
  hosts: "{{ query('slipway.kubernetes.hosts', 'encrypting') or '!all' }}"
  <<: *every_play
  serial: 1
  tasks:
    - name: Change the key
      ansible.builtin.include_role: {name: slipway.kubernetes.transition, tasks_from: encrypt}

- name: Store the configuration that masters join with
  hosts: "{{ query('slipway.kubernetes.hosts', 'early_storer') or '!all' }}"
  <<: *every_play
  roles: [slipway.kubernetes.store]

- name: Join masters, one at a time
  hosts: "{{ query('slipway.kubernetes.hosts', 'joining_masters') or '!all' }}"
  <<: *every_play
  serial: 1
  roles: [slipway.kubernetes.masters]

- name: Reconfigure masters, one at a time
  hosts: "{{ query('slipway.kubernetes.hosts', 'changing_masters') or '!all' }}"
  <<: *every_play
  serial: 1
  roles: [slipway.kubernetes.reconfigure]

- name: Store the configuration
  hosts: "{{ query('slipway.kubernetes.hosts', 'storer') or '!all' }}"
  <<: *every_play
  roles: [slipway.kubernetes.store]

- name: Join workers
  hosts: "{{ query('slipway.kubernetes.hosts', 'joining_workers') or '!all' }}"
  <<: *every_play
  roles: [slipway.kubernetes.nodes]

- name: Reconfigure workers, in batches
  hosts: "{{ query('slipway.kubernetes.hosts', 'changing_workers') or '!all' }}"
  <<: *every_play
  serial: "{{ query('slipway.kubernetes.hosts', 'batch') or 1 }}"
  roles: [slipway.kubernetes.reconfigure]

- name: Take away the former endpoint, or the key
  hosts: "{{ query('slipway.kubernetes.hosts', 'settling') or '!all' }}"
  <<: *every_play
  tasks:
    - name: End the change
      ansible.builtin.include_role: {name: slipway.kubernetes.transition, tasks_from: settle}

- name: Finish
  hosts: "{{ query('slipway.kubernetes.hosts', 'finishing') or '!all' }}"
  <<: *every_play
  tasks:
    - name: Finish
      ansible.builtin.import_role: {name: slipway.kubernetes.ready, rolespec_validate: false}
