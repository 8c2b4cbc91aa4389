---
# Roll the cluster to slipway_version: images, control planes, what the cluster stores, then node by node.
- name: Read the inventory
  hosts: "{{ query('slipway.kubernetes.play', 'reading') }}"
  gather_facts: false
  any_errors_fatal: true
  max_fail_percentage: 0
  strategy: linear
  tasks:
    - name: Read
      ansible.builtin.import_role: {name: slipway.kubernetes.roster, rolespec_validate: false}
      vars: {roster_operation: upgrade}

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
      ansible.builtin.import_role:
        name: slipway.kubernetes.plan
        tasks_from: observe

    - name: Ask the new kubeadm for its images
      slipway.kubernetes.upgrade:
        step: list
      delegate_to: "{{ item }}"
      loop: "{{ query('slipway.kubernetes.hosts', 'masters') }}"
      run_once: true # noqa: run-once[task]

    - name: Make the plan
      slipway.kubernetes.plan:
      run_once: true # noqa: run-once[task]

- name: Plan
  hosts: "{{ query('slipway.kubernetes.play', 'probing') }}"
  <<: *every_play
  tasks:
    - name: Judge
      ansible.builtin.import_role: {name: slipway.kubernetes.plan, tasks_from: judge}

- name: Back up
  hosts: "{{ query('slipway.kubernetes.play', 'backing_up') }}"
  <<: *every_play
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.backup, rolespec_validate: false}

- name: Run the balancers that an adopted cluster moves to
  hosts: "{{ query('slipway.kubernetes.play', 'balancing') }}"
  <<: *every_play
  tasks:
    - name: Run the balancer
      slipway.kubernetes.prepare:
        concerns: [system, runtime, images, balancer, ipvs]
      vars:
        plan_part: balancer

- name: Add the images, before anything is replaced
  hosts: "{{ query('slipway.kubernetes.play', 'fetching') }}"
  <<: *every_play
  tasks:
    - name: Add the images
      slipway.kubernetes.prepare:
        concerns: [images]
      vars:
        plan_part: images

- name: Upgrade etcd apart from the masters, one host at a time
  hosts: "{{ query('slipway.kubernetes.play', 'etcd_hosts') }}"
  <<: *every_play
  serial: 1
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.etcd, rolespec_validate: false}

- name: Upgrade the control planes, one at a time
  hosts: "{{ query('slipway.kubernetes.play', 'control_planes') }}"
  <<: *every_play
  serial: 1
  tasks:
    - name: Reconfigure
      ansible.builtin.import_role: {name: slipway.kubernetes.reconfigure, rolespec_validate: false}
      vars:
        plan_part: control_plane

- name: Check that every API server is upgraded
  hosts: "{{ query('slipway.kubernetes.play', 'proving_api_is_upgraded') }}"
  <<: *every_play
  tasks:
    - name: Prove
      ansible.builtin.import_role: {name: slipway.kubernetes.ground, rolespec_validate: false}
      vars: {ground_name: api_is_upgraded}

- name: Upgrade the stored configuration, kube-proxy and the network
  hosts: "{{ query('slipway.kubernetes.play', 'closer') }}"
  <<: *every_play
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.store, rolespec_validate: false}

- name: Upgrade the masters' kubelets, one at a time
  hosts: "{{ query('slipway.kubernetes.play', 'upgrading_masters') }}"
  <<: *every_play
  serial: 1
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.upgrade_node, rolespec_validate: false}

- name: Upgrade the workers, in batches
  hosts: "{{ query('slipway.kubernetes.play', 'upgrading_workers') }}"
  <<: *every_play
  serial: "{{ query('slipway.kubernetes.hosts', 'batch') or 1 }}"
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.upgrade_node, rolespec_validate: false}

- name: Finish
  hosts: "{{ query('slipway.kubernetes.play', 'finishing') }}"
  <<: *every_play
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.ready, rolespec_validate: false}
