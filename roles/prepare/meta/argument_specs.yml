---
argument_specs:
  main:
    short_description: Make a host ready to be a node
    description:
      - It sets up the operating system, binaries, container runtime, images, API balancer, network and kubelet.
      - In a play of your own, it fails where it would restart something on a live master.
      - It takes the C(slipway_) settings and follows the plan. docs/operate/roles.md shows it in a play of your own.
    options: {}
