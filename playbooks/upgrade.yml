---
# Roll the cluster to slipway_version: images, control planes, what the cluster stores, then node by node.
- name: Read the inventory
  hosts: "{{ 'all' if ansible_limit is defined else 'localhost' }}"
  gather_facts: false
  any_errors_fatal: true
  strategy: linear
  roles:
    - role: slipway.kubernetes.roster
      roster_operation: upgrade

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
    - name: Observe
      ansible.builtin.import_role:
        name: slipway.kubernetes.plan
        tasks_from: observe

    - name: Ask the new kubeadm for its images
      slipway.kubernetes.upgrade:
        step: list
      delegate_to: "{{ item }}"
      loop: "{{ query('slipway.kubernetes.hosts', 'masters') }}"
      run_once: true # noqa: run-once[task]

    - name: Decide
      ansible.builtin.import_role:
        name: slipway.kubernetes.plan
        tasks_from: decide

- name: Back up
  hosts: "{{ query('slipway.kubernetes.hosts', 'backing_up') or '!all' }}"
  <<: *every_play
  roles: [slipway.kubernetes.backup]

- name: Run the balancers that an adopted cluster moves to
  hosts: "{{ query('slipway.kubernetes.hosts', 'balancing') or '!all' }}"
  <<: *every_play
  tasks:
    - name: Run the balancer
      slipway.kubernetes.prepare:
        concerns: [system, runtime, images, balancer, ipvs]
      vars:
        plan_part: balancer

- name: Add the images, before anything is replaced
  hosts: "{{ query('slipway.kubernetes.hosts', 'fetching') or '!all' }}"
  <<: *every_play
  tasks:
    - name: Add the images
      slipway.kubernetes.prepare:
        concerns: [images]
      vars:
        plan_part: images

- name: Upgrade etcd apart from the masters, one host at a time
  hosts: "{{ query('slipway.kubernetes.hosts', 'etcd_hosts') or '!all' }}"
  <<: *every_play
  serial: 1
  roles: [slipway.kubernetes.etcd]

- name: Upgrade the control planes, one at a time
  hosts: "{{ query('slipway.kubernetes.hosts', 'control_planes') or '!all' }}"
  <<: *every_play
  serial: 1
  tasks:
    - name: Reconfigure
      ansible.builtin.include_role:
        name: slipway.kubernetes.reconfigure
      vars:
        plan_part: control_plane

- name: Upgrade the stored configuration, kube-proxy and the network
  hosts: "{{ query('slipway.kubernetes.hosts', 'closer') or '!all' }}"
  <<: *every_play
  roles: [slipway.kubernetes.store]

- name: Upgrade the masters' kubelets, one at a time
  hosts: "{{ query('slipway.kubernetes.hosts', 'upgrading_masters') or '!all' }}"
  <<: *every_play
  serial: 1
  roles: [slipway.kubernetes.upgrade_node]

- name: Upgrade the workers, in batches
  hosts: "{{ query('slipway.kubernetes.hosts', 'upgrading_workers') or '!all' }}"
  <<: *every_play
  serial: "{{ query('slipway.kubernetes.hosts', 'batch') or 1 }}"
  roles: [slipway.kubernetes.upgrade_node]

- name: Finish
  hosts: "{{ query('slipway.kubernetes.hosts', 'finishing') or '!all' }}"
  <<: *every_play
  roles: [slipway.kubernetes.ready]
