---
argument_specs:
  main:
    short_description: Wait until the cluster works
    description:
      - Sets labels and taints, waits for the nodes and for DNS, and prints a summary.
      - It takes the C(slipway_) settings of the inventory, and follows the plan, as in C(slipway.kubernetes.site).
    options: {}
