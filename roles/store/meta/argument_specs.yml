---
argument_specs:
  main:
    short_description: Internal. Share what the masters now have with the rest of the cluster
    description:
      - The stored configuration, kube-proxy, the network's objects, and the balancers that C(--limit) leaves out.
    options: {}
