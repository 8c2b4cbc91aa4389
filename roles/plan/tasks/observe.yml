---
- name: Lock the cluster
  slipway.kubernetes.lock:
    state: present
  delegate_to: "{{ item }}"
  loop: "{{ query('slipway.kubernetes.hosts', 'locking') }}"
  run_once: true

- name: Observe the hosts
  slipway.kubernetes.observe:

- name: Observe the masters outside the limit
  slipway.kubernetes.observe:
  delegate_to: "{{ item }}"
  loop: "{{ query('slipway.kubernetes.hosts', 'outside') }}"
  run_once: true
