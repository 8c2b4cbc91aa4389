---
# Patch and reboot the hosts in turn, with no outage.
- name: Read the inventory
  hosts: "{{ 'all' if ansible_limit is defined else 'localhost' }}"
  gather_facts: false
  any_errors_fatal: true
  strategy: linear
  roles:
    - role: slipway.kubernetes.roster
      roster_operation: maintain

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

    - name: Look for updates
      slipway.kubernetes.maintain:
        step: look

    - name: Decide
      ansible.builtin.import_role:
        name: slipway.kubernetes.plan
        tasks_from: decide

- name: Maintain the masters, one at a time
  hosts: "{{ query('slipway.kubernetes.hosts', 'upgrading_masters') or '!all' }}"
  <<: *every_play
  serial: 1
  roles: [slipway.kubernetes.maintain_node]

- name: Maintain the workers, in batches
  hosts: "{{ query('slipway.kubernetes.hosts', 'upgrading_workers') or '!all' }}"
  <<: *every_play
  serial: "{{ query('slipway.kubernetes.hosts', 'batch') or 1 }}"
  roles: [slipway.kubernetes.maintain_node]

- name: Finish
  hosts: "{{ query('slipway.kubernetes.hosts', 'finishing', 'closer') or '!all' }}"
  <<: *every_play
  tasks:
    - name: Note that the whole round is done
      slipway.kubernetes.maintain:
        step: finish

    - name: Unlock the cluster
      slipway.kubernetes.lock:
        state: absent
      run_once: true # noqa: run-once[task]
