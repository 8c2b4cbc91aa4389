---
# Build an offline bundle from the inventory's settings, or verify one against them. No host is contacted.
- name: Build or verify a bundle
  hosts: "{{ 'all' if ansible_limit is defined else 'localhost' }}"
  gather_facts: false
  any_errors_fatal: true
  max_fail_percentage: 0
  run_once: true # noqa: run-once[task]
  strategy: linear
  tasks:
    - name: Complete kubespray's groups
      ansible.builtin.import_role:
        name: slipway.kubernetes.roster
        tasks_from: groups

    - name: Verify the bundle, or list what it must hold
      slipway.kubernetes.bundle:
        step: start
      register: bundle_start

    - name: Fetch
      slipway.kubernetes.bundle:
        step: add
        item: "{{ item }}"
      loop: "{{ bundle_start.wanted }}"

    - name: Put the bundle together
      slipway.kubernetes.bundle:
        step: finish
      register: bundle_finish

    - name: Show the summary
      ansible.builtin.debug:
        msg: "{{ bundle_finish.summary }}"
