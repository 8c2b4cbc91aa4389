---
argument_specs:
  main:
    short_description: Make a host ready to be a node
    description:
      - The operating system, programs, containerd, images, the API balancer, the network and the kubelet.
      - It takes the C(slipway_) settings of the inventory, and follows the plan, as in C(slipway.kubernetes.site).
    options: {}
