---
argument_specs:
  main:
    short_description: Found the cluster
    description:
      - Runs on one master, and only when every master answered and no host holds a cluster.
      - It takes the C(slipway_) settings of the inventory, and follows the plan, as in C(slipway.kubernetes.site).
    options: {}
