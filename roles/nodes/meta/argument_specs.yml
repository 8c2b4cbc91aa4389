---
argument_specs:
  main:
    short_description: Join workers
    description:
      - They join in parallel, with one short-lived token that is revoked afterwards.
      - It takes the C(slipway_) settings and follows the plan. docs/operate/roles.md shows it in a play of your own.
    options: {}
