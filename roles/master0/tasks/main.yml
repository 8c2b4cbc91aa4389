---
- name: Make kubeadm's configuration
  slipway.kubernetes.kubeadm_config:
    role: master0
  register: master0_config

- name: Initialise the cluster
  when: master0_config is not skipped
  block:
    - name: Fetch any CA keys that an interrupted run left
      slipway.kubernetes.authorities:
      register: master0_authorities
      no_log: true

    - name: Make the CAs, certificates and kubeconfigs
      slipway.kubernetes.pki:
        secrets_in: master0_authorities

    - name: Write them, and run kubeadm init
      slipway.kubernetes.join:
        secrets_in: master0_authorities

    - name: Run the embedded registry
      tags: [slipway_if_registry]
      slipway.kubernetes.prepare:
        concerns: [registry]

    - name: Make the pod network's manifest
      slipway.kubernetes.cni_manifest:

    - name: Apply it
      ansible.builtin.import_role:
        name: slipway.kubernetes.store
        rolespec_validate: false
  always:
    - name: Forget the CA keys
      ansible.builtin.set_fact:
        master0_authorities: {}
