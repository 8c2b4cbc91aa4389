---
- name: Lock the cluster
  tags: [slipway_if_locking]
  slipway.kubernetes.lock:
    state: present
  delegate_to: "{{ item }}"
  loop: "{{ query('slipway.kubernetes.hosts', 'locking') }}"
  run_once: true

- name: Read each host's state
  slipway.kubernetes.observe:

- name: Read the masters outside the limit
  tags: [slipway_if_outside]
  slipway.kubernetes.observe:
  delegate_to: "{{ item }}"
  loop: "{{ query('slipway.kubernetes.hosts', 'outside') }}"
  run_once: true
