---
argument_specs:
  main:
    short_description: Wait until the cluster works
    description:
      - Sets labels and taints, waits for the nodes and the pod network, and prints a summary.
      - Each host of the play tests pod traffic to the other nodes, and asks DNS a name.
      - It takes the C(slipway_) settings and follows the plan. docs/operate/roles.md shows it in a play of your own.
    options: {}
