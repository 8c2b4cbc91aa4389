---
argument_specs:
  main:
    short_description: Initialise the cluster with kubeadm init
    description:
      - Runs on one master, and only when every master is reachable and no host holds a cluster.
      - It takes the C(slipway_) settings and follows the plan. docs/operate/roles.md shows it in a play of your own.
    options: {}
