---
- name: Wait for the nodes, the pod network and CoreDNS
  slipway.kubernetes.ready:
  delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
  run_once: true

- name: Test the pod network and DNS from each node
  tags: [slipway_if_traffic]
  slipway.kubernetes.traffic:
    step: try

- name: Check that every test passed
  tags: [slipway_if_addons]
  slipway.kubernetes.traffic:
    step: judge
  delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
  run_once: true

- name: Apply the add-ons
  tags: [slipway_if_addons]
  slipway.kubernetes.store:
    addons: true
  delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
  run_once: true

- name: Write the kubeconfig
  tags: [slipway_if_kubeconfig]
  slipway.kubernetes.kubeconfig:
  delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
  run_once: true

- name: Unlock the cluster, and show the summary
  slipway.kubernetes.traffic:
    step: finish
  delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
  run_once: true
