---
- name: Join with a short-lived token
  block:
    - name: Make the join token
      slipway.kubernetes.join_token:
        state: present
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
      run_once: true
      register: nodes_join
      no_log: true

    - name: Join as a worker
      slipway.kubernetes.join:
        secrets_in: nodes_join
  always:
    - name: Revoke the join token
      slipway.kubernetes.join_token:
        state: absent
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
      run_once: true
