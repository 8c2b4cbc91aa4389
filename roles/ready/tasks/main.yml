---
- name: Wait for the nodes, the pod network and CoreDNS
  slipway.kubernetes.ready:
  delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
  run_once: true

- name: Test the pod network and DNS from each node
  slipway.kubernetes.traffic:
    step: try

- name: Check that every test passed
  slipway.kubernetes.traffic:
    step: judge
  delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
  run_once: true
  register: ready_cluster

- name: Apply the add-ons
  slipway.kubernetes.store:
    addons: true
  delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
  run_once: true

- name: Write the kubeconfig, if one is asked for
  slipway.kubernetes.kubeconfig:
  delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
  run_once: true

- name: Unlock the cluster
  slipway.kubernetes.lock:
    state: absent
  run_once: true

- name: Show the summary
  ansible.builtin.debug:
    msg: "{{ ready_cluster.summary }}"
  run_once: true
