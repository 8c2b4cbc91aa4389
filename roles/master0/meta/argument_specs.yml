---
argument_specs:
  main:
    short_description: Initialise the cluster with kubeadm init
    description:
      - This role runs C(kubeadm init) on one master (control-plane node), and applies the pod network.
      - It acts only when every master is reachable and no host belongs to a cluster yet.
      - The C(roster), C(plan) and C(prepare) roles must run first.
      - The role takes the C(slipway_) settings. See C(docs/operate/roles.md) for a complete playbook.
    options: {}
