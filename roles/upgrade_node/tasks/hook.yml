---
# Your tasks may do anything to a master, such as reboot it.
- name: Wait until the other masters are healthy
  slipway.kubernetes.gate:
    stops_etcd: true

- name: Run your tasks
  ansible.builtin.include_tasks: "{{ upgrade_node_tasks }}"

- name: Wait until this master is healthy
  slipway.kubernetes.gate:
    step: after
    stops_etcd: true
