---
argument_specs:
  main:
    short_description: Share what the masters now have with the rest of the cluster
    description:
      - The stored configuration, kube-proxy, the network's objects, and the balancers that C(--limit) leaves out.
      - It takes the C(slipway_) settings of the inventory, and follows the plan, as in C(slipway.kubernetes.site).
    options: {}
