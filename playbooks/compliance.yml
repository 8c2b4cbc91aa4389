---
# Hold the running hosts against the CIS Kubernetes Benchmark, and fail if a control does. Nothing changes.
- name: Read the inventory
  hosts: "{{ query('slipway.kubernetes.play', 'reading') }}"
  gather_facts: false
  any_errors_fatal: true
  max_fail_percentage: 0
  strategy: linear
  tasks:
    - name: Read
      ansible.builtin.import_role: {name: slipway.kubernetes.roster, rolespec_validate: false}
      vars: {roster_operation: compliance}

- name: Report
  hosts: "{{ query('slipway.kubernetes.hosts', 'cluster') or '!all' }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  max_fail_percentage: 0
  strategy: "{{ slipway_strategy | default('linear', true) }}"
  vars:
    ansible_pipelining: "{{ slipway_pipelining | default('') in ['', none] or slipway_pipelining }}"
  tasks:
    - name: Read the processes and the files
      slipway.kubernetes.compliance:
        step: gather

    - name: Make the report
      slipway.kubernetes.compliance:
        step: report
      run_once: true # noqa: run-once[task]
      register: cluster_compliance

    - name: Show the report
      ansible.builtin.debug:
        msg: "{{ cluster_compliance.summary }}"
      run_once: true # noqa: run-once[task]

    - name: Name the controls that fail
      ansible.builtin.fail:
        msg: "{{ cluster_compliance.failures | join('\n') }}"
      when: cluster_compliance.failures | length > 0
      run_once: true # noqa: run-once[task]
