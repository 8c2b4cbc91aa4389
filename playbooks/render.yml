---
# Write the cluster's definition to the new folder slipway_render_dir. No host is contacted.
- name: Render the cluster's definition
  hosts: "{{ 'all' if ansible_limit is defined else 'localhost' }}"
  gather_facts: false
  any_errors_fatal: true
  max_fail_percentage: 0
  run_once: true # noqa: run-once[task]
  strategy: linear
  roles:
    - role: slipway.kubernetes.roster
      roster_operation: render
  tasks:
    - name: Write the files
      slipway.kubernetes.render:
      register: render_result

    - name: Show the summary
      ansible.builtin.debug:
        msg: "{{ render_result.summary }}"
