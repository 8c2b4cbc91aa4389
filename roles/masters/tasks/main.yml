---
- name: Make kubeadm's configuration
  slipway.kubernetes.kubeadm_config:
    role: master
  register: masters_config

- name: Join the control plane
  when: masters_config is not skipped
  block:
    - name: Fetch the CA keys from another master
      slipway.kubernetes.step:
        name: keys
      delegate_to: "{{ lookup('slipway.kubernetes.turns', 'key holder') }}"

    - name: Issue the certificates and kubeconfigs
      slipway.kubernetes.pki:

    - name: Write them, and run kubeadm join --control-plane
      slipway.kubernetes.step:
        name: join

    - name: Run the embedded registry, if it is on
      slipway.kubernetes.step:
        name: registry
