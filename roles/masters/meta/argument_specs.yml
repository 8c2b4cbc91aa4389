---
argument_specs:
  main:
    short_description: Join a master
    description:
      - Waits for the other masters to be healthy, and for this one afterwards. Run it on one host at a time.
      - It takes the C(slipway_) settings of the inventory, and follows the plan, as in C(slipway.kubernetes.site).
    options: {}
