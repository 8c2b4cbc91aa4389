---
- name: Check that the hosts before these are done
  slipway.kubernetes.upgrade:
    step: begin
  run_once: true

- name: Wait until the other masters are healthy
  tags: [slipway_if_gate]
  slipway.kubernetes.gate:
    stops_etcd: true

- name: Drain
  slipway.kubernetes.upgrade:
    step: drain
  delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
  run_once: true

- name: Run your tasks
  tags: [slipway_if_tasks]
  ansible.builtin.include_tasks: "{{ maintain_node_tasks }}"
  loop: "{{ query('slipway.kubernetes.hosts', 'maintain_tasks') }}"
  loop_control:
    loop_var: maintain_node_tasks

- name: Update the packages
  tags: [slipway_if_update]
  slipway.kubernetes.maintain:
    step: update

- name: Find out whether it must reboot
  tags: [slipway_if_reboot]
  slipway.kubernetes.maintain:
    step: reboot
  register: maintain_node_reboot

- name: Reboot
  tags: [slipway_if_reboot]
  when: maintain_node_reboot.is_due
  block:
    # The updates may have taken an hour.
    - name: Check that the other masters are still healthy
      tags: [slipway_if_gate]
      slipway.kubernetes.gate:
        stops_etcd: true

    - name: Reboot, and wait until the host answers
      ansible.builtin.reboot:
        msg: Reboot by Slipway's maintain.yml
        reboot_timeout: "{{ maintain_node_reboot.timeout }}"

- name: Wait for the kubelet
  slipway.kubernetes.maintain:
    step: wait

- name: Wait until this master is healthy
  tags: [slipway_if_gate]
  slipway.kubernetes.gate:
    step: after
    stops_etcd: true

- name: Wait until it is Ready, and uncordon
  slipway.kubernetes.upgrade:
    step: uncordon
  delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
  run_once: true

- name: Note that it is done
  slipway.kubernetes.maintain:
    step: note
