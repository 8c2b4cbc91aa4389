---
- name: Act through a master, or from the controller
  delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
  block:
    - name: Get the CRDs, and check for problems
      slipway.kubernetes.karmada:
        step: check

    - name: Make the namespace and the certificates
      slipway.kubernetes.karmada:
        step: certificates

    - name: Run etcd
      slipway.kubernetes.karmada:
        step: etcd

    - name: Run the API server
      slipway.kubernetes.karmada:
        step: apiserver

    - name: Run the aggregated API server
      slipway.kubernetes.karmada:
        step: aggregated-apiserver

    - name: Apply the CRDs, webhooks and roles
      slipway.kubernetes.karmada:
        step: resources

    - name: Run the controllers, the scheduler and the webhook
      slipway.kubernetes.karmada:
        step: controllers

    - name: Register the members
      slipway.kubernetes.karmada:
        step: members

    - name: Write the admin kubeconfig
      slipway.kubernetes.karmada:
        step: kubeconfig
      register: karmada_result

- name: Show the summary
  ansible.builtin.debug:
    msg: "{{ karmada_result.summary }}"

- name: Unlock the cluster
  slipway.kubernetes.lock:
    state: absent
