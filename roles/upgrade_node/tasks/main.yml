---
- name: Check that the hosts before these are done
  slipway.kubernetes.upgrade:
    step: begin
  run_once: true

- name: Run your tasks before the node
  tags: [slipway_if_before_node]
  ansible.builtin.include_tasks: hook.yml
  loop: "{{ query('slipway.kubernetes.hosts', 'upgrade_before_node') }}"
  loop_control:
    loop_var: upgrade_node_tasks

- name: Drain
  slipway.kubernetes.upgrade:
    step: drain
  delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
  run_once: true

- name: Replace the binaries, and restart them
  ansible.builtin.import_role:
    name: slipway.kubernetes.reconfigure
    rolespec_validate: false

- name: Run your tasks after the node
  tags: [slipway_if_after_node]
  ansible.builtin.include_tasks: hook.yml
  loop: "{{ query('slipway.kubernetes.hosts', 'upgrade_after_node') }}"
  loop_control:
    loop_var: upgrade_node_tasks

- name: Wait until it is Ready, and uncordon
  slipway.kubernetes.upgrade:
    step: uncordon
  delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
  run_once: true

- name: Record the version
  slipway.kubernetes.upgrade:
    step: record
