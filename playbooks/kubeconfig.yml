---
# Issue a short-lived kubeconfig for slipway_user and slipway_user_groups.
- name: Read the inventory
  hosts: "{{ query('slipway.kubernetes.play', 'reading') }}"
  gather_facts: false
  any_errors_fatal: true
  max_fail_percentage: 0
  strategy: linear
  tasks:
    - name: Read
      ansible.builtin.import_role: {name: slipway.kubernetes.roster, rolespec_validate: false}
      vars: {roster_operation: kubeconfig}

- name: Issue a kubeconfig
  hosts: "{{ query('slipway.kubernetes.hosts', 'masters') or '!all' }}"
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

    - name: Check the request
      slipway.kubernetes.user_kubeconfig:
        step: choose
      run_once: true # noqa: run-once[task]

    - name: Sign it, and write it on the controller
      slipway.kubernetes.user_kubeconfig:
        step: issue
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'keeper') }}"
      run_once: true # noqa: run-once[task]
      register: issued

    - name: Show the summary
      ansible.builtin.debug:
        msg: "{{ issued.summary }}"
      run_once: true # noqa: run-once[task]
