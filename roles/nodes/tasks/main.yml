---
- name: Make kubeadm's configuration
  slipway.kubernetes.kubeadm_config:
    role: node
  register: nodes_config

- name: Join with a short-lived token
  block:
    - name: Create a bootstrap token
      slipway.kubernetes.step:
        name: token
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
      run_once: true

    - name: Write the configuration, and run kubeadm join
      slipway.kubernetes.step:
        name: join
      when: nodes_config is not skipped
  always:
    - name: Delete the bootstrap token
      slipway.kubernetes.step:
        name: delete token
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
      run_once: true
