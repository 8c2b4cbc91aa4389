---
- name: Store the configuration, and apply the network
  slipway.kubernetes.store:
  delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"

- name: Update the balancers outside the limit
  slipway.kubernetes.backends:
  delegate_to: "{{ item }}"
  loop: "{{ query('slipway.kubernetes.hosts', 'bystanders') }}"
