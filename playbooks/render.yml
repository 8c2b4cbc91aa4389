---
# Write the cluster's definition to the new folder slipway_render_dir. No host is contacted.
- name: Render the cluster's definition
  ansible.builtin.import_playbook: _operation.yml
  vars:
    roster_operation: render
