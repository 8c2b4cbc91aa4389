---
- name: Store the configuration, and apply the network
  tags: [slipway_if_stored]
  slipway.kubernetes.store:
  delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"

- name: Update the balancers outside the limit
  tags: [slipway_if_bystanders]
  slipway.kubernetes.backends:
  delegate_to: "{{ item }}"
  loop: "{{ query('slipway.kubernetes.hosts', 'bystanders') }}"
