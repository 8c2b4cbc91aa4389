---
# Report on the cluster, and fail if it is not healthy. Nothing changes.
- name: Read the inventory
  hosts: "{{ query('slipway.kubernetes.play', 'reading') }}"
  gather_facts: false
  any_errors_fatal: true
  max_fail_percentage: 0
  strategy: linear
  tasks:
    - name: Read
      ansible.builtin.import_role: {name: slipway.kubernetes.roster, rolespec_validate: false}
      vars: {roster_operation: status}

- name: Report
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
      ansible.builtin.import_role:
        name: slipway.kubernetes.plan
        tasks_from: observe

    - name: Make the report
      slipway.kubernetes.status:
      run_once: true # noqa: run-once[task]
      register: cluster_status

    - name: Show the report
      ansible.builtin.debug:
        msg: "{{ cluster_status.summary }}"
      run_once: true # noqa: run-once[task]

    - name: Name what is wrong
      ansible.builtin.fail:
        msg: "{{ cluster_status.report.problems | join('\n') }}"
      when: not cluster_status.report.healthy
      run_once: true # noqa: run-once[task]
