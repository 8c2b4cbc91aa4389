---
argument_specs:
  main:
    short_description: Observe the hosts, and decide what each needs
    description:
      - Changes nothing. Refuses with every problem at once, or prints the plan that the other roles follow.
      - It takes the C(slipway_) settings of the inventory, and follows the plan, as in C(slipway.kubernetes.site).
    options: {}
