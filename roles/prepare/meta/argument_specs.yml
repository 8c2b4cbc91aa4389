---
argument_specs:
  main:
    short_description: Make a host ready to be a node
    description:
      - The operating system, binaries, containerd, images, the API balancer, the network and the kubelet.
      - It takes the C(slipway_) settings and follows the plan. docs/roles.md shows it in a play of your own.
    options: {}
