---
argument_specs:
  main:
    short_description: Observe the hosts, and decide what each needs
    description:
      - It locks the cluster, and changes nothing else.
      - It refuses with every problem at once, or prints the plan that the other roles follow.
      - It takes the C(slipway_) settings. docs/operate/roles.md shows it in a play of your own.
    options: {}
