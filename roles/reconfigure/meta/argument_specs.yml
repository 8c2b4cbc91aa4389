---
argument_specs:
  main:
    short_description: Apply changes that restart something on a node
    description:
      - A master first passes the health gate. A component that does not come back gets its old files again.
      - It takes the C(slipway_) settings of the inventory, and follows the plan, as in C(slipway.kubernetes.site).
    options: {}
