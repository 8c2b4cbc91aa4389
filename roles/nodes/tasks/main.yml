---
- name: Make kubeadm's configuration
  slipway.kubernetes.kubeadm_config:
    role: node
  register: nodes_config

- name: Join with a short-lived token
  block:
    - name: Create a bootstrap token
      slipway.kubernetes.join_token:
        state: present
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
      run_once: true
      register: nodes_join
      no_log: true

    - name: Write the configuration, and run kubeadm join
      slipway.kubernetes.join:
        secrets_in: nodes_join
      when: nodes_config is not skipped
  always:
    - name: Delete the bootstrap token
      slipway.kubernetes.join_token:
        state: absent
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
      run_once: true
      # So that no key stays among the variables.
      register: nodes_join
