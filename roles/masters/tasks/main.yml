---
- name: Make kubeadm's configuration
  slipway.kubernetes.kubeadm_config:
    role: master
  register: masters_config

- name: Join the control plane
  when: masters_config is not skipped
  block:
    - name: Fetch the CA keys from another master
      slipway.kubernetes.authorities:
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'keeper') }}"
      register: masters_authorities
      no_log: true

    - name: Issue the certificates and kubeconfigs
      slipway.kubernetes.pki:
        secrets_in: masters_authorities

    - name: Write them, and run kubeadm join --control-plane
      slipway.kubernetes.join:
        secrets_in: masters_authorities

    - name: Run the embedded registry
      tags: [slipway_if_registry]
      slipway.kubernetes.prepare:
        concerns: [registry]
  always:
    - name: Forget the CA keys
      ansible.builtin.set_fact:
        masters_authorities: {}
