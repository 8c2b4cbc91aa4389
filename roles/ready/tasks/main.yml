---
- name: Wait for the nodes, the pod network and CoreDNS
  slipway.kubernetes.step:
    name: ready
  delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
  run_once: true

- name: Test the pod network and DNS from each node
  slipway.kubernetes.step:
    name: traffic
  # A check tests nothing, and need not find that out for each of a thousand nodes.
  run_once: "{{ ansible_check_mode }}"

- name: Apply the add-ons, unlock the cluster, and show the summary
  ansible.builtin.include_tasks: "{{ turn_step.tasks }}"
  loop: "{{ lookup('slipway.kubernetes.turns', 'closing') }}"
  loop_control: {loop_var: turn_step, label: "{{ turn_step.title }}"}
  run_once: true
