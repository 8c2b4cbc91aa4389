---
# Patch and reboot the hosts in turn, with no outage.
- name: Read the inventory
  hosts: "{{ query('slipway.kubernetes.play', 'reading') }}"
  gather_facts: false
  any_errors_fatal: true
  max_fail_percentage: 0
  strategy: linear
  tasks:
    - name: Read
      ansible.builtin.import_role: {name: slipway.kubernetes.roster, rolespec_validate: false}
      vars: {roster_operation: maintain}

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

    - name: Look for updates
      slipway.kubernetes.maintain:
        step: look

    - name: Make the plan
      slipway.kubernetes.plan:
      run_once: true # noqa: run-once[task]

- name: Plan
  hosts: "{{ query('slipway.kubernetes.play', 'probing') }}"
  <<: *every_play
  tasks:
    - name: Judge
      ansible.builtin.import_role: {name: slipway.kubernetes.plan, tasks_from: judge}

- name: Maintain the masters, one at a time
  hosts: "{{ query('slipway.kubernetes.play', 'upgrading_masters') }}"
  <<: *every_play
  serial: 1
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.maintain_node, rolespec_validate: false}

- name: Maintain the workers, in batches
  hosts: "{{ query('slipway.kubernetes.play', 'upgrading_workers') }}"
  <<: *every_play
  serial: "{{ query('slipway.kubernetes.hosts', 'batch') or 1 }}"
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.maintain_node, rolespec_validate: false}

- name: Finish
  hosts: "{{ query('slipway.kubernetes.play', 'finishing', 'closer') }}"
  <<: *every_play
  tasks:
    - name: Note that the whole round is done
      slipway.kubernetes.maintain:
        step: finish

    - name: Unlock the cluster
      slipway.kubernetes.lock:
        state: absent
      run_once: true # noqa: run-once[task]
