---
# Hold the running hosts against the CIS Kubernetes Benchmark, and fail if a control does. Nothing changes.
- name: Report on the CIS benchmark
  ansible.builtin.import_playbook: _operation.yml
  vars:
    roster_operation: compliance
