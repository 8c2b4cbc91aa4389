---
argument_specs:
  main:
    short_description: Join workers
    description:
      - They join in parallel, with one short-lived token that is revoked afterwards.
      - It takes the C(slipway_) settings of the inventory, and follows the plan, as in C(slipway.kubernetes.site).
    options: {}
