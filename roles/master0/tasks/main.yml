---
- name: Make kubeadm's configuration
  slipway.kubernetes.kubeadm_config:
    role: master0
  register: master0_config

- name: Initialise the cluster
  when: master0_config is not skipped
  block:
    - name: Fetch any CA keys that an interrupted run left
      slipway.kubernetes.step:
        name: keys

    - name: Make the CAs, certificates and kubeconfigs
      slipway.kubernetes.pki:

    - name: Write them, and run kubeadm init
      slipway.kubernetes.step:
        name: join

    - name: Run the embedded registry, if it is on
      slipway.kubernetes.step:
        name: registry

    - name: Make the pod network's manifest
      slipway.kubernetes.cni_manifest:

    - name: Store the configuration, and apply the network
      slipway.kubernetes.step:
        name: store
